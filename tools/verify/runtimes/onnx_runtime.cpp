#include "tools/verify/runtimes/onnx_runtime.h"

#include <fmt/format.h>

#include <cstdlib>
#include <reproc++/reproc.hpp>

#include "converter/system/output_file.h"
#include "converter/system/system.h"

namespace pith::verify {
namespace {

namespace fs = std::filesystem;

/// A .pb file's bytes do not say what they hold, so its name does.
fs::path file_for(size_t index, Container container, const fs::path& folder) {
  return folder / fmt::format("{}_{}.pb", index, static_cast<int>(container));
}

}  // namespace

void worker::send(const NamedValues& values, const std::vector<std::string>& names,
                  const fs::path& folder) {
  for (size_t i = 0; i < names.size(); ++i) {
    const auto value = values.find(names[i]);
    if (value == values.end() || !value->second.present) continue;
    PortValue plain = value->second;
    plain.container = is_sequence(plain.container) ? Container::sequence : Container::tensor;
    write_file(file_for(i, plain.container, folder), serialize(plain));
  }
}

NamedValues worker::receive(const std::vector<std::string>& names, const fs::path& folder) {
  NamedValues values;
  for (size_t i = 0; i < names.size(); ++i) {
    PortValue value = {.container = Container::optional, .present = false};
    for (const Container container : {Container::tensor, Container::sequence}) {
      const fs::path file = file_for(i, container, folder);
      if (!fs::exists(file)) continue;
      value = read_port_value(file, container);
      fs::remove(file);
    }
    value.name = names[i];
    values.emplace(names[i], std::move(value));
  }
  return values;
}

OnnxRuntimeRunner::OnnxRuntimeRunner(const Submodel& model) : signature_(model.signature()) {
  std::string refusal;
  const auto loads = [&](const Submodel& form, bool as_it_is) {
    model_ = as_it_is ? form.source() : folder_ / "model.onnx";
    if (!as_it_is) form.save(model_);
    try {
      start();
      return true;
    } catch (const RunFailure& failure) {
      refusal = failure.what();
      return false;
    }
  };
  const std::optional<Submodel> exact = model.with_unsigned_products();
  if (exact && (loads(*exact, false) || loads(exact->with_older_stamps(), false))) return;
  // Where it can, it reads the file itself, so that it also judges how Pith reads the weights. But
  // Pith reads files that it does not, such as those whose nodes are out of order.
  if ((model.is_whole() && loads(model, true)) || loads(model, false)) return;
  if (loads(model.with_older_stamps(), false)) return;
  // The scratch file's name would only puzzle.
  constexpr std::string_view lead = " failed:";
  if (refusal.starts_with("Load model from")) refusal.erase(0, refusal.find(lead) + lead.size());
  if (refusal.ends_with('.')) refusal.pop_back();
  throw Error(ErrorKind::unsupported, "{} cannot load the model: {}", name_, refusal);
}

OnnxRuntimeRunner::~OnnxRuntimeRunner() = default;

void OnnxRuntimeRunner::start() {
  reproc::options options;
  options.redirect.err.type = reproc::redirect::discard;
  options.stop.first = {reproc::stop::kill, reproc::infinite};
  const std::vector<std::string> command = {system::own_program().string(),
                                            std::string(worker::flag), model_.string()};
  child_ = std::make_unique<reproc::process>();
  if (const std::error_code error = child_->start(command, options)) {
    throw Error(ErrorKind::system, "cannot start ONNX Runtime: {}", error.message());
  }
  try {
    name_ = "ONNX Runtime " + reply();
  } catch (const RunFailure& failure) {
    const bool is_chosen = std::getenv("PITH_ONNXRUNTIME") != nullptr;
    throw Error(is_chosen ? ErrorKind::usage : ErrorKind::system, "{}", failure.what());
  }
  reply();
}

std::string OnnxRuntimeRunner::reply() {
  std::string line;
  for (uint8_t letter = 0; letter != '\n'; line += static_cast<char>(letter)) {
    const bool is_late = child_->poll(reproc::event::out, timeout).first == 0;
    if (!is_late && !child_->read(reproc::stream::out, &letter, 1).second) continue;
    child_.reset();
    if (is_late) throw Timeout(timeout);
    throw RunFailure("it crashed");
  }
  line.erase(line.find_first_of("\r\n"));
  if (!line.starts_with(worker::success)) throw RunFailure(line);
  return line.substr(worker::success.size());
}

NamedValues OnnxRuntimeRunner::run(const NamedValues& feed) {
  if (child_ == nullptr) {
    const auto allowed = std::exchange(timeout, usual_timeout);
    start();
    timeout = allowed;
  }
  const ScratchFolder values;
  worker::send(feed, signature_.inputs, values / "");
  const std::string request = (values / "\n").string();
  child_->write(reinterpret_cast<const uint8_t*>(request.data()), request.size());
  reply();
  return worker::receive(signature_.outputs, values / "");
}

}  // namespace pith::verify

#include "tools/verify/runtimes/runner.h"

#include <fmt/format.h>

#include <future>

#include "converter/pith/backend.h"
#include "converter/pith/writer.h"
#include "runtime_stub/api/handles.h"
#include "tools/tensors/session_values.h"

namespace pith::verify {

RunFailure::RunFailure(std::string_view cause) : Error(ErrorKind::invalid, "{}", cause) {}

Timeout::Timeout(std::chrono::seconds timeout)
    : RunFailure(fmt::format("it was still running after {} s", timeout.count())) {}

PithRunner::PithRunner(const std::filesystem::path& file)
    : model_(load_model(file)), session_(create_session(model_)) {}

PithRunner::PithRunner(const Module& closed) : bytes_(write_pith(closed)) {
  model_ = value_or_throw(Model::load(bytes_), "cannot load the converted model");
  session_ = create_session(model_);
}

NamedValues PithRunner::run(const NamedValues& feed) {
  session_.reset_state();
  return step(session_, feed);
}

NamedValues PithRunner::step(Session& session, const NamedValues& given) const {
  const NamedValues feed = byte_ports.quantized(given);
  const auto check = [](const Result<>& result) {
    if (result.status() == PITH_INVALID_INPUT || result.status() == PITH_OVERFLOW) {
      throw RunFailure(result.message());
    }
    require(result, "the model cannot run");
  };
  session.get()->use_half_arithmetic();
  for (size_t i = 0; i < model_.input_count(); ++i) {
    const auto value = feed.find(model_.input(i).name);
    if (value != feed.end()) {
      check(set_input(session, i, value->second));
    } else if (!model_.input(i).is_state) {
      check(session.unset_input(i));
    }
  }
  std::future<void> done = std::async(std::launch::async, [&] { check(session.run()); });
  if (done.wait_for(timeout) != std::future_status::ready) {
    session.cancel();
    done.wait();
    throw Timeout(timeout);
  }
  done.get();

  NamedValues answer;
  for (size_t i = 0; i < model_.output_count(); ++i) {
    PortValue output = read_output(session, i, model_.output(i));
    for (Constant& view : output.tensors) {
      if (excerpt) view = excerpt(model_.output(i).name, view);
      view = Constant::copy(view.element(), view.shape(), view.data());
    }
    answer.emplace(model_.output(i).name, std::move(output));
  }
  return byte_ports.dequantized(std::move(answer));
}

std::unique_ptr<PithRunner> unoptimized_runner(Module& imported) {
  imported.states.clear();
  prepare_for_writing(imported, {.disabled = {"all"}});
  return std::make_unique<PithRunner>(imported);
}

}  // namespace pith::verify

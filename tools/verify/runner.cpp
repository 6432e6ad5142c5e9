#include "tools/verify/runner.h"

#include <fmt/format.h>

#include <future>

#include "converter/pith/writer.h"
#include "tools/tensors/session_values.h"

namespace pith::verify {

RunFailure::RunFailure(std::string_view cause) : Error(ErrorKind::invalid, "{}", cause) {}

Timeout::Timeout(std::chrono::seconds timeout)
    : RunFailure(fmt::format("it was still running after {} s", timeout.count())) {}

void Runner::watch(const std::function<void()>& work,
                   const std::function<void()>& interrupt) const {
  std::future<void> done = std::async(std::launch::async, work);
  if (done.wait_for(timeout) == std::future_status::ready) return done.get();
  interrupt();
  done.wait();
  throw Timeout(timeout);
}

PithRunner::PithRunner(const std::filesystem::path& file)
    : model_(load_model(file)), session_(create_session(model_)) {}

PithRunner::PithRunner(const Module& closed) : bytes_(write_pith(closed)) {
  model_ = value_or_throw(Model::load(bytes_), "cannot load the converted model");
  session_ = create_session(model_);
}

NamedValues PithRunner::run(const NamedValues& feed) {
  const auto check = [](const Result<>& result) {
    if (result.status() == PITH_INVALID_INPUT) throw RunFailure(result.message());
    require(result, "the model cannot run");
  };
  session_.reset_state();
  for (size_t i = 0; i < model_.input_count(); ++i) {
    const auto value = feed.find(model_.input(i).name);
    check(value != feed.end() ? set_input(session_, i, value->second) : session_.unset_input(i));
  }
  watch([&] { check(session_.run()); }, [&] { session_.cancel(); });

  NamedValues answer;
  for (size_t i = 0; i < model_.output_count(); ++i) {
    PortValue output = read_output(session_, i, model_.output(i));
    for (Constant& view : output.tensors) {
      view = Constant::copy(view.element(), view.shape(), view.data());
    }
    answer.emplace(model_.output(i).name, std::move(output));
  }
  return answer;
}

}  // namespace pith::verify

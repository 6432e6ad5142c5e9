#include "tools/verify/runner.h"

#include <fmt/format.h>

#include <future>
#include <thread>

#include "converter/pith/writer.h"
#include "tools/tensors/session_values.h"
#include "tools/tensors/sessions.h"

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

PithRunner::PithRunner(const std::filesystem::path& file) {
  start(Model::load(file.string().c_str()), "the model");
}

PithRunner::PithRunner(const Module& closed) : bytes_(write_pith(closed)) {
  start(Model::load(bytes_), "the converted model");
}

void PithRunner::start(Result<Model> model, std::string_view name) {
  cli::require(model, fmt::format("cannot load {}", name));
  model_ = *std::move(model);
  Result<Session> session = Session::create(model_);
  cli::require(session, "cannot start a session");
  session_ = *std::move(session);
}

NamedValues PithRunner::run(const NamedValues& feed) {
  const auto check = [](const Result<>& result) {
    if (result.status() == PITH_INVALID_INPUT) throw RunFailure(result.message());
    cli::require(result, "the model cannot run");
  };
  session_.reset_state();
  for (size_t i = 0; i < model_.input_count(); ++i) {
    const auto value = feed.find(model_.input(i).name);
    check(value != feed.end() ? cli::set_input(session_, i, value->second)
                              : session_.unset_input(i));
  }
  watch([&] { check(session_.run()); }, [&] { session_.cancel(); });

  NamedValues answer;
  for (size_t i = 0; i < model_.output_count(); ++i) {
    PortValue output = cli::read_output(session_, i, model_.output(i));
    for (Constant& view : output.tensors) {
      view = Constant::copy(view.element(), view.shape(), view.data());
    }
    answer.emplace(model_.output(i).name, std::move(output));
  }
  return answer;
}

}  // namespace pith::verify

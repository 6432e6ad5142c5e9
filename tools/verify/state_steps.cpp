#include "tools/verify/state_steps.h"

#include <fmt/format.h>

namespace pith::verify {
namespace {

/// Where a series of runs has got to.
struct History {
  std::vector<NamedValues> feeds;
  NamedValues states;
};

class Stepper {
 public:
  Stepper(Comparison& comparison, FindStep find, TakeStep take)
      : comparison_(comparison),
        module_(*comparison.source.module),
        file_(dynamic_cast<PithRunner&>(*comparison.subjects.front().runner)),
        find_(find),
        take_(take) {}

  bool run() {
    Session& session = file_.session();
    session.reset_state();
    const std::optional<History> first = step({}, "");
    if (!first) return is_over_;
    const int64_t first_length = session.state_length();
    const std::optional<History> second = step(*first, "");
    if (!second) return is_over_;
    const std::vector<std::byte> saved =
        value_or_throw(session.save_state(), "cannot save the state");

    step(*second, "");
    step(*second, ", after a restore", [&] { return session.restore_state(saved); });
    if (first_length >= 0 && session.truncate_state(first_length).ok())
      step(*first, ", after a cut");
    session.reset_state();
    step({}, ", after a reset");
    return true;
  }

 private:
  /// The session must be where `history` ends, once `prepare` has run.
  std::optional<History> step(
      History history, std::string_view occasion,
      const std::function<Result<>()>& prepare = [] { return PITH_OK; }) {
    std::optional<Trial> trial = is_over_ ? std::nullopt : find_(count_++, history.states);
    if (!trial) return std::nullopt;
    trial->origin = fmt::format("step {}{}", history.feeds.size() + 1, occasion);
    trial->earlier = history.feeds;
    NamedValues own = trial->feed;
    for (const Module::State& state : module_.states) {
      const Module::Input& input = module_.inputs[state.input];
      const bool starts_itself =
          module_.body().argument(state.input).type.has_rank(state.initial_shape.size());
      if (starts_itself || !history.feeds.empty()) own.erase(input.name);
    }
    const auto run = [&] {
      if (const Result<> prepared = prepare(); !prepared) throw RunFailure(prepared.message());
      return file_.step(own);
    };
    is_over_ = !take_(*trial, comparison_.judge(*trial, comparison_.subjects.front().mode, run));
    history.feeds.push_back(trial->feed);
    history.states = states_after(module_, trial->feed, trial->expected);
    return history;
  }

  Comparison& comparison_;
  const Module& module_;
  PithRunner& file_;
  FindStep find_;
  TakeStep take_;
  size_t count_ = 0;
  bool is_over_ = false;
};

}  // namespace

bool step_through_states(Comparison& comparison, FindStep find, TakeStep take) {
  return Stepper(comparison, find, take).run();
}

}  // namespace pith::verify

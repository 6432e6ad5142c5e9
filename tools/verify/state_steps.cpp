#include "tools/verify/state_steps.h"

#include <fmt/format.h>

#include <algorithm>

#include "converter/steps/pieces.h"
#include "runtime_stub/api/handles.h"
#include "tools/verify/dropped_entries.h"
#include "tools/verify/inputs/input_generator.h"
#include "tools/verify/runtimes/script_runner.h"

namespace pith::verify {
namespace {

/// Where a series of runs has got to.
struct History {
  std::vector<NamedValues> feeds = {};
  /// What the reference has been left with, and what the file has.
  NamedValues states = {};
  NamedValues own_states = {};
  /// Whether it starts from states that no run has left.
  bool has_given_states = false;
};

/// Repeats a tensor along an axis: as a whole, or each entry by itself.
Constant repeated(const Constant& tensor, size_t axis, int64_t repeats, bool by_entry) {
  const size_t new_axis = axis + (by_entry ? 1 : 0);
  Shape split = tensor.shape();
  split.insert(new_axis, 1);
  const Constant once = tensor.reshaped(split);
  split[new_axis] = repeats;
  Shape whole = tensor.shape();
  whole[axis] *= repeats;
  return once.broadcast(split).reshaped(whole);
}

bool has_loop(const Model& model) {
  return std::ranges::count(model.get()->nodes, Op::while_, &runtime::LoadedModel::Node::op) > 0;
}

class Stepper {
 public:
  Stepper(Comparison& comparison, const Subject& subject, FindStep find, TakeStep take)
      : comparison_(comparison),
        subject_(subject),
        module_(*comparison.source.module),
        find_(find),
        take_(take) {}
  virtual ~Stepper() = default;

 protected:
  /// Runs the file on from the states that it has.
  virtual NamedValues go_on(const NamedValues& feed) = 0;
  /// Returns how far that may be from a run that is fed the same states.
  virtual double tolerance() const { return tolerance_for({.activation_bits = 32}); }

  /// The file must be where `history` ends.
  std::optional<History> step(History history, std::string_view occasion) {
    std::optional<Trial> trial = is_over_ ? std::nullopt : find_(count_++, history.states);
    if (!trial) return std::nullopt;
    trial->origin = fmt::format("step {}{}{}", history.feeds.size() + 1, occasion,
                                subject_.mode.delegates ? "" : ", without the delegate");
    trial->earlier = history.feeds;
    const auto run = [&] { return run_file(trial->feed, history); };
    is_over_ = !take_(*trial, comparison_.judge(*trial, subject_.mode, run, history.own_states));
    history.feeds.push_back(trial->feed);
    history.states = states_after(module_, trial->feed, trial->expected);
    return history;
  }

  Comparison& comparison_;
  const Subject& subject_;
  bool is_over_ = false;

 private:
  /// Rounded weights put the reference too far off to show a slight fault, so the file must also
  /// give what it gives when it is fed its own states by hand.
  NamedValues run_file(NamedValues feed, History& history) {
    NamedValues by_hand = history.own_states;
    by_hand.insert(feed.begin(), feed.end());
    for (const Module::State& state : module_.states) {
      if (!history.feeds.empty() || (starts_itself(module_, state) && !history.has_given_states))
        feed.erase(module_.inputs[state.input].name);
    }
    Runner& file = *subject_.runner;
    const NamedValues own = go_on(feed);
    const NamedValues fed = file.run(by_hand);
    const NamedValues answer = with_dropped_entries(file, own, fed);
    for (const auto& [name, expected] : with_dropped_entries(file, fed, own)) {
      const bool is_random = comparison_.standard.facts().at(name).depends_on_random;
      if (is_random || compare(answer.at(name), expected).distance() <= tolerance()) continue;
      throw RunFailure(
          fmt::format("'{}' is not what the file gives when it is fed its states", name));
    }
    history.own_states = states_after(module_, by_hand, own);
    return own;
  }

  const Module& module_;
  FindStep find_;
  TakeStep take_;
  size_t count_ = 0;
};

class SessionStepper final : public Stepper {
 public:
  SessionStepper(Comparison& comparison, const Subject& subject, FindStep find, TakeStep take)
      : Stepper(comparison, subject, find, take),
        file_(dynamic_cast<PithRunner&>(*subject.runner)),
        session_(create_session(file_.model())) {}

  bool run() {
    const std::optional<History> first = step({}, "");
    if (!first) return is_over_;
    const int64_t first_length = session_.state_length();
    const std::optional<History> second = step(*first, "");
    if (!second) return is_over_;
    const std::vector<std::byte> saved =
        value_or_throw(session_.save_state(), "cannot save the state");

    step(*second, "");
    step_after([&] { return session_.restore_state(saved); }, *second, ", after a restore");
    if (first_length >= 0 && session_.truncate_state(first_length).ok())
      step(*first, ", after a cut");
    session_.reset_state();
    if (const std::optional<History> anew = step({}, ", after a reset")) step_in_pieces(*anew);
    step_beyond_windows(second->states);
    return true;
  }

 private:
  /// Repeats the last tokens until they fill a piece and start another.
  void step_in_pieces(History history) {
    constexpr int64_t longest_tried = 1024;
    const SourceModel& source = comparison_.source;
    const int64_t piece = source.steps.piece.value_or(Pieces::usual_length);
    if (!has_loop(file_.model()) || !source.steps.tokens_only || piece == 0 ||
        piece > longest_tried) {
      return;
    }
    PortValue& prompt = history.states[source.made.tokens()] =
        history.feeds.back().at(source.made.tokens());
    Constant& tokens = prompt.tensors.front();
    const int64_t length = tokens.shape()[token_axis];
    if (length == 0) return;
    tokens = repeated(tokens, token_axis, piece / length + 1, /*by_entry=*/false);
    step(std::move(history), ", with a long prompt");
  }

  /// Stretches the caches until the next step drops entries, which the one after must not miss.
  void step_beyond_windows(NamedValues states) {
    constexpr size_t most_bytes = size_t{1} << 27;
    const runtime::LoadedModel& model = *file_.model().get();
    int64_t window = 0;
    for (const auto& state : model.states) window = std::max<int64_t>(window, state.window);
    if (window == 0) return;
    const int64_t wanted = window + window / 4 + 48;
    size_t bytes = 0;
    for (const auto& state : model.states) {
      const auto cache = states.find(model.inputs[state.input].name);
      if (!state.grows() || cache == states.end()) continue;
      Constant& entries = cache->second.tensors.front();
      if (entries.count() == 0) return;
      const int64_t repeats = wanted / entries.shape()[state.growing_axis] + 1;
      bytes += entries.bytes() * repeats;
      if (bytes > most_bytes) return;
      entries = repeated(entries, state.growing_axis, repeats, /*by_entry=*/true);
    }
    const std::string_view occasion = ", from caches longer than their window";
    session_.reset_state();
    const auto slid = step({.states = std::move(states), .has_given_states = true}, occasion);
    if (slid) step(*slid, occasion);
  }

  /// Takes a step once `prepare` has run.
  void step_after(const std::function<Result<>()>& prepare, History history,
                  std::string_view occasion) {
    prepare_ = prepare;
    step(std::move(history), occasion);
    prepare_ = nullptr;
  }

  NamedValues go_on(const NamedValues& feed) override {
    if (const Result<> prepared = prepare_ ? prepare_() : Result<>(PITH_OK); !prepared)
      throw RunFailure(prepared.message());
    return file_.step(session_, feed);
  }

  /// A port of half floats rounds a cache of 8 bits anew, and later entries may then round
  /// otherwise.
  double tolerance() const override {
    const runtime::LoadedModel& model = *file_.model().get();
    const bool rounds_anew = std::ranges::any_of(model.states, [&](const auto& state) {
      return state.narrow_element == ElementType::i8 &&
             model.inputs[state.input].type.element != ElementType::f32;
    });
    return tolerance_for({.activation_bits = rounds_anew ? 8 : 32});
  }

  PithRunner& file_;
  Session session_;
  std::function<Result<>()> prepare_;
};

/// A foreign runtime's process ends with each answer, so every step repeats the earlier ones.
class ScriptStepper final : public Stepper {
 public:
  using Stepper::Stepper;

  bool run() {
    const std::optional<History> first = step({}, "");
    if (!first) return is_over_;
    const std::optional<History> second = step(*first, "");
    if (!second) return is_over_;
    step(*second, "");
    next_ = {.feed = second->own_states};
    step(*second, ", after a restore");
    next_ = {.resets = true};
    step({}, ", after a reset");
    return true;
  }

 private:
  NamedValues go_on(const NamedValues& feed) override {
    next_.feed.insert(feed.begin(), feed.end());
    turns_.push_back(std::exchange(next_, {}));
    return run_in_turn(*subject_.runner, turns_);
  }

  std::vector<Turn> turns_;
  Turn next_;
};

}  // namespace

bool step_through_states(Comparison& comparison, FindStep find, TakeStep take) {
  return std::ranges::all_of(comparison.subjects, [&](const Subject& subject) {
    return subject.mode.backend->interpreter
               ? ScriptStepper(comparison, subject, find, take).run()
               : SessionStepper(comparison, subject, find, take).run();
  });
}

}  // namespace pith::verify

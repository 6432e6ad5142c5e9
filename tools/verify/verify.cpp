#include "tools/verify/verify.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime_stub/base/printable.h"
#include "tools/verify/forcing.h"
#include "tools/verify/inputs/given_sets.h"
#include "tools/verify/interface_check.h"
#include "tools/verify/state_steps.h"
#include "tools/verify/tracing/trace.h"

namespace pith::verify {
namespace {

namespace fs = std::filesystem;
using Outlook = Guesses::Outlook;

constexpr std::string_view other_references =
    "Give recorded outputs beside the --inputs, or take the weaker check, --reference unoptimized";

bool has_overrides(const ImportOptions& options) {
  return !options.shapes.empty() || !options.dimensions.empty() || !options.ranges.empty() ||
         !options.values.empty();
}

bool has_random_outputs(const Comparison& comparison) {
  return std::ranges::any_of(comparison.standard.facts(),
                             [](const auto& each) { return each.second.depends_on_random; });
}

class Verification {
 public:
  Verification(const fs::path& source, const fs::path& file, const Options& options)
      : options_(options),
        file_(file),
        kind_(options.reference.value_or(ReferenceKind::onnx_runtime)),
        plain_(source, options.conversion, kind_, options.budgets,
               Grade::of(file, options.conversion)),
        module_(*plain_.source.module),
        alterations_(plain_.source, file, options.conversion, options.budgets),
        record_(plain_, file, options) {
    check_interface(file, plain_.source);
    plain_.subjects = subjects_for(file, module_, options.conversion);
  }

  Verdict run() && {
    bool has_run_all = false;
    try {
      options_.inputs.empty() ? take_generated({}) : take_given();
      has_run_all = true;
      probe();
      look_behind_steps();
    } catch (const NoReference& absence) {
      if (options_.reference) throw;
      if (!has_run_all || !record_.unchecked(false).empty())
        record_.verdict.obstacle = fmt::format("{}. {}", absence.what(), other_references);
    }
    if (record_.verdict.obstacle.empty() && !record_.is_wrong()) look_inside();
    return std::move(record_).close();
  }

 private:
  Guesses& guesses() {
    if (!guesses_)
      guesses_.emplace(plain_.source, options_.conversion, options_.overrides, options_.seed);
    return *guesses_;
  }

  /// Returns the comparison in which both sides draw the same random numbers, if that can be had.
  Comparison& with_same_draws() {
    if (!has_random_outputs(plain_) || cannot_fix_draws_) return plain_;
    try {
      if (with_same_draws_ == nullptr)
        with_same_draws_ = alterations_.compare({.fixes_draws = true}, kind_);
      return *with_same_draws_;
    } catch (const Error& error) {
      cannot_fix_draws_ = true;
      const std::string_view cause = error.what();
      record_.note("The random numbers could not be fixed: {}.", cause.substr(0, cause.find('\n')));
      return plain_;
    }
  }

  void take(Comparison& comparison, const Trial& trial) {
    options_.progress(fmt::format("running {}", trial.origin));
    record_.add(comparison, trial, comparison.judge(trial));
    if (feeds_.size() < InputGenerator::usual_sets) feeds_.push_back(trial.feed);
    if (record_.is_wrong() || comparison.coverage.unreached(reached_).empty()) return;
    reached_.merge(comparison.coverage.entered(trial.feed).value_or(Names()));
  }

  void take_given() {
    const SourceModel& source = plain_.source;
    for (DataSet& set : read_data_sets(options_.inputs, source)) {
      if (const std::string why = misfit(set.inputs, module_, source.constants); !why.empty()) {
        // Only an override can be a reason to leave a set out.
        if (!has_overrides(source.options))
          throw Error(ErrorKind::invalid, "{} does not fit: {}", set.origin, why);
        record_.note("{} does not fit: {}.", set.origin, why);
      } else if (!missing_inputs(set.inputs, module_).empty()) {
        take_generated(std::move(set.inputs));
      } else {
        take_whole(std::move(set));
      }
    }
    if (record_.verdict.runs.empty())
      throw Error(ErrorKind::invalid, "{}", printable(record_.verdict.notes.back()));
  }

  void take_whole(DataSet set) {
    Trial trial = {.origin = set.origin, .feed = std::move(set.inputs)};
    trial.feed.insert(plain_.source.constants.begin(), plain_.source.constants.end());
    if (!options_.reference) trial.expected = without_random(std::move(set.recorded), trial.feed);
    for (const auto& [name, value] : trial.expected) trial.recorded.insert(name);
    if (trial.recorded.size() == record_.verdict.outputs.size()) return take(plain_, trial);
    Reference& reference = with_same_draws().reference;
    try {
      trial.expected.merge(reference.run(trial.feed));
    } catch (const RunFailure& failure) {
      throw Error(ErrorKind::invalid, "{} cannot run {}: {}. If the inputs are right: {}",
                  reference.name(), trial.origin, failure.what(), other_references);
    }
    take(with_same_draws(), trial);
  }

  /// Leaves out the outputs that differ from run to run. The inputs may scale noise to nothing.
  NamedValues without_random(NamedValues recorded, const NamedValues& feed) {
    if (recorded.empty() || !has_random_outputs(plain_)) return recorded;
    try {
      const NamedValues first = plain_.subjects.front().runner->run(feed);
      const NamedValues second = plain_.subjects.front().runner->run(feed);
      std::erase_if(recorded, [&](const auto& each) {
        return plain_.standard.facts().at(each.first).depends_on_random &&
               compare(first.at(each.first), second.at(each.first)).distance() > 0;
      });
    } catch (const RunFailure&) {  // NOLINT(bugprone-empty-catch)
      // The trial will fail in the same way, and say so.
    }
    return recorded;
  }

  void take_guess(Trial trial) {
    trial.origin = fmt::format("generated set {}", ++generated_count_);
    take(with_same_draws(), trial);
  }

  void take_generated(NamedValues given) {
    given_ = std::move(given);
    const size_t before = generated_count_;
    for (size_t set = 0; set < InputGenerator::usual_sets; ++set) {
      if (record_.is_wrong()) return;
      options_.progress("looking for inputs");
      if (auto trial = guesses().find(set, given_, with_same_draws().reference))
        take_guess(std::move(*trial));
    }
    if (generated_count_ > before) return;
    throw Error(ErrorKind::usage,
                "{} took none of the generated inputs. Set them with --shape, --dim and --set, or "
                "give some with --inputs. Of the first it said: {}",
                with_same_draws().reference.name(), guesses().first_refusal());
  }

  /// Tries further inputs, for outputs that have shown nothing and for branches that none reached.
  void probe() {
    const bool is_generating = generated_count_ > 0;
    // An output that rounding alone changes would take up every set.
    size_t tries_for_outputs = 12;
    const auto lacking = [&] { return tries_for_outputs > 0 ? record_.unchecked(true) : Names(); };
    const auto has_unreached = [&] {
      return is_generating && !with_same_draws().coverage.unreached(reached_).empty();
    };
    for (size_t set = is_generating ? InputGenerator::usual_sets : 0;
         !record_.is_wrong() && (!lacking().empty() || has_unreached()) &&
         set < guesses().set_count();
         ++set) {
      options_.progress("looking for inputs that show more");
      bool reaches_more = false;
      const auto screen = [&](const NamedValues& feed) {
        const std::optional<Names> entered =
            has_unreached() ? with_same_draws().coverage.entered(feed) : Names();
        reaches_more = entered && !std::ranges::includes(reached_, *entered);
        if (reaches_more || !lacking().empty()) return Outlook::promising;
        return entered ? Outlook::hopeless : Outlook::unfit;
      };
      std::optional<Trial> trial = guesses().find(set, given_, with_same_draws().reference, screen);
      const auto shows = [&](const std::string& name) {
        const Difference own = compare(trial->expected.at(name), trial->expected.at(name));
        return own.nonzeros > 0 || (own.numbers > 0 && record_.unchecked(false).contains(name));
      };
      if (!trial || (!reaches_more && std::ranges::none_of(lacking(), shows))) continue;
      if (!reaches_more) --tries_for_outputs;
      trial->inputs = Inputs::contrived;
      take_guess(std::move(*trial));
    }
  }

  /// A slight fault before a step shows only where it tips a value over, so that takes many inputs.
  /// Only those on which something has tipped are judged.
  void look_behind_steps() {
    constexpr size_t further_sets = 16;
    constexpr size_t most_judged = 3;
    const auto& facts = plain_.standard.facts();
    const auto is_behind_steps = [](const auto& each) { return each.second.is_behind_steps; };
    if (generated_count_ == 0 || record_.verdict.is_lossy ||
        std::ranges::none_of(facts, is_behind_steps))
      return;
    Comparison& comparison = with_same_draws();
    const size_t enough = generated_count_ + most_judged;
    for (size_t i = 0; i < further_sets && generated_count_ < enough && !record_.is_wrong(); ++i) {
      options_.progress("trying further inputs");
      std::optional<Trial> trial =
          guesses().find(guesses().set_count() + i, given_, comparison.reference);
      if (trial && comparison.differs(*trial)) take_guess(std::move(*trial));
    }
  }

  /// Checks what single runs cannot show. Where ONNX Runtime has not been needed and cannot serve,
  /// the unoptimized graph does.
  void look_inside() {
    record_.verdict.unreached = plain_.coverage.unreached(reached_);
    if (record_.verdict.unreached.empty() && module_.states.empty()) return;
    try {
      with_same_draws().reference.run(feeds_.front());
    } catch (const Error& error) {
      record_.note("Forced branches and states were held only to Pith's unoptimized graph: {}.",
                   error.what());
      kind_ = ReferenceKind::unoptimized;
      is_conclusive_ = false;
      with_same_draws_ =
          std::make_unique<Comparison>(plain_.source.path, options_.conversion, kind_,
                                       options_.budgets, plain_.standard.grade());
      with_same_draws_->subjects = subjects_for(file_, module_, options_.conversion);
    }
    Forcing forcing = {alterations_, guesses(), record_,        options_,
                       feeds_,       kind_,     is_conclusive_, reached_};
    forcing.force_unreached({.fixes_draws = has_random_outputs(plain_)}, plain_.coverage);
    if (!module_.states.empty() && !record_.is_wrong())
      take_steps(with_same_draws_ != nullptr ? *with_same_draws_ : plain_);
  }

  void take_steps(Comparison& comparison) {
    options_.progress("stepping through the states");
    const auto find = [&](size_t step, NamedValues states) {
      std::optional<Trial> trial = guesses().find_step(step, states, comparison.reference);
      if (trial) return trial;
      NamedValues known = feeds_[step % feeds_.size()];
      for (const Module::State& state : module_.states)
        known.erase(module_.inputs[state.input].name);
      states.merge(known);
      return guesses().find_step(step, states, comparison.reference);
    };
    const auto take = [&](const Trial& trial, const Comparison::Outcome& outcome) {
      record_.add(comparison, trial, outcome, is_conclusive_);
      return outcome.mismatch.empty();
    };
    if (step_through_states(comparison, find, take)) return;
    record_.verdict.obstacle = fmt::format(
        "the states were not checked, since {} took no inputs for two steps. Set them with "
        "--shape, --dim and --set. Of the first it said: {}",
        comparison.reference.name(), guesses().first_refusal());
  }

  const Options& options_;
  const fs::path& file_;
  ReferenceKind kind_;
  Comparison plain_;
  const Module& module_;
  Alterations alterations_;
  Record record_;
  std::unique_ptr<Comparison> with_same_draws_;
  bool cannot_fix_draws_ = false;
  /// Whether the reference is the one that was asked for.
  bool is_conclusive_ = true;
  std::optional<Guesses> guesses_;
  /// What the user gave of the inputs that were last generated.
  NamedValues given_;
  size_t generated_count_ = 0;
  /// The first few feeds that ran.
  std::vector<NamedValues> feeds_;
  /// The paths of the subgraphs that have run.
  Names reached_;
};

}  // namespace

Verdict verify(const fs::path& source, const fs::path& file, const Options& options) {
  check_case_folder(options.case_folder);
  options.progress("reading the model");
  return Verification(source, file, options).run();
}

}  // namespace pith::verify

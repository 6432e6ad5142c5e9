#include "tools/verify/verify.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "runtime_stub/base/printable.h"
#include "tools/verify/categories.h"
#include "tools/verify/coverage.h"
#include "tools/verify/given_sets.h"
#include "tools/verify/input_generator.h"
#include "tools/verify/output_facts.h"
#include "tools/verify/scratch.h"
#include "tools/verify/source_model.h"
#include "tools/verify/trace.h"

namespace pith::verify {
namespace {

namespace fs = std::filesystem;

constexpr double usual_tolerance = 1e-3;
constexpr double tolerance_of_halves = 1e-2;
constexpr double tolerance_of_bytes = 5e-2;
constexpr double usual_min_cosine = 0.99;
/// Runtimes approximate saturating functions no better, which shows where a whole output is tiny.
constexpr double gap_between_runtimes = 1e-6;
/// Made-up inputs may well keep a loop from ending.
constexpr std::chrono::seconds timeout_for_guesses{30};

/// One set of inputs with its right answer.
struct Trial {
  std::string origin;
  NamedValues feed;
  NamedValues recorded;
  NamedValues expected;
  bool is_generated = false;
};

/// One way of running the file.
struct Subject {
  std::unique_ptr<Runner> runner;
  RunMode mode;
};

std::string explanation(const Difference& difference, const Bounds& bounds) {
  if (!difference.fault.empty()) return difference.fault;
  if (!difference.first_unequal.empty()) return difference.first_unequal;
  if (bounds.tolerance && difference.error > *bounds.tolerance) {
    return fmt::format("its error is {:.1e}, and the tolerance {:g}", difference.error,
                       *bounds.tolerance);
  }
  if (*difference.cosine >= *bounds.min_cosine) {
    return fmt::format("its scale is off: the errors' norm is {:.2g} of its own",
                       std::sqrt(difference.energy));
  }
  return fmt::format("its cosine is {:.5f}, and the least allowed {:g}", *difference.cosine,
                     *bounds.min_cosine);
}

/// Moves each float by a few units in its last place.
NamedValues nudged(NamedValues feed, const NamedValues& constants) {
  for (auto& [name, value] : feed) {
    for (Constant& tensor : value.tensors) {
      if (!is_real(tensor.element()) || constants.contains(name)) continue;
      std::vector<double> reals = tensor.reals();
      for (size_t i = 0; i < reals.size(); ++i) reals[i] *= 1 + (i % 3 == 0 ? 0x1p-22 : -0x1p-22);
      tensor = Constant::of_reals(tensor.element(), tensor.shape(), reals);
    }
  }
  return feed;
}

bool has_overrides(const ImportOptions& options) {
  return !options.shapes.empty() || !options.dimensions.empty() || !options.ranges.empty() ||
         !options.values.empty();
}

ConvertOptions with_overrides(ConvertOptions options, const ImportOptions& overrides) {
  for (const auto& [name, shape] : overrides.shapes) {
    options.import.shapes[name] = shape;
    options.import.axis_ranges.erase(name);
  }
  for (const auto& [name, ranges] : overrides.axis_ranges)
    options.import.axis_ranges[name] = ranges;
  for (const auto& [name, range] : overrides.ranges) options.import.ranges[name] = range;
  for (const auto& [name, size] : overrides.dimensions) {
    options.import.ranges.erase(name);
    options.import.dimensions[name] = size;
  }
  for (const auto& [name, value] : overrides.values) options.import.values[name] = value;
  return options;
}

class Verification {
 public:
  Verification(const fs::path& source, const fs::path& file, const Options& options)
      : options_(options),
        model_(source, options.conversion),
        module_(*model_.module),
        facts_(output_facts(module_)),
        reference_(model_, options.reference),
        verdict_{.source = source.string(), .file = file.string()} {
    check_interface();
    choose_bounds();
    for (const std::string& name : module_.output_names) {
      if (std::ranges::count(verdict_.outputs, name, &Verdict::Output::name) == 0) {
        verdict_.outputs.push_back({name});
      }
    }
    for (const RunMode mode : run_modes(backend_for(file))) {
      subjects_.push_back({runner_for(file, mode, options.conversion.channels_last), mode});
    }
  }

  Verdict run() && {
    Coverage coverage(module_);
    const auto take = [&](const Trial& trial) {
      options_.progress(fmt::format("running {}", trial.origin));
      judge(trial);
      if (verdict_.mismatch().empty()) coverage.run(trial.feed);
    };
    if (options_.inputs.empty()) generate({}, take);
    if (!options_.inputs.empty()) take_given(take);
    if (verdict_.mismatch().empty()) verdict_.unreached = coverage.unreached();
    if (wrong_) explain();
    if (!reference_.fallback_reason().empty()) note("{}.", reference_.fallback_reason());
    return std::move(verdict_);
  }

 private:
  using Consumer = FunctionRef<void(const Trial&)>;

  template <class... Arguments>
  void note(fmt::format_string<Arguments...> text, Arguments&&... arguments) {
    verdict_.notes.push_back(fmt::format(text, std::forward<Arguments>(arguments)...));
  }

  [[noreturn]] void refuse_file(const std::string& unlikeness) const {
    throw Error(ErrorKind::failed, "'{}' was not converted from '{}': its {}", verdict_.file,
                verdict_.source, unlikeness);
  }

  void check_interface() const {
    const StoredModel file = describe_file(verdict_.file);
    const auto check = [&](std::string_view kind, const auto& ports, const auto& wanted) {
      std::vector<std::string> names;
      for (const auto& port : ports) names.push_back(port.name);
      if (names != wanted) refuse_file(fmt::format("{} are {}, not {}", kind, names, wanted));
    };
    std::vector<std::string> inputs;
    for (const Module::Input& input : module_.inputs) inputs.push_back(input.name);
    check("inputs", file.inputs, inputs);
    check("outputs", file.outputs, module_.output_names);
    check_labels(file.inputs, model_.report.labels.inputs);
    check_labels(file.outputs, model_.report.labels.outputs);
    for (size_t i = 0; i < file.outputs.size(); ++i) {
      const Type& wanted = module_.body().results()[i]->type;
      const PortDescription& port = file.outputs[i];
      if (!wanted.is_tensor() || port.element == wanted.element) continue;
      refuse_file(
          fmt::format("output '{}' is {}, not {}", port.name, port.type, to_string(wanted)));
    }
  }

  /// Equal indices would else pass for equal strings.
  void check_labels(const std::vector<PortDescription>& ports,
                    const std::map<std::string, Labels>& wanted) const {
    for (const PortDescription& port : ports) {
      const auto labels = wanted.find(port.name);
      if (labels != wanted.end() ? port.labels == labels->second : !port.labels) continue;
      refuse_file(fmt::format("'{}' has other labels", port.name));
    }
  }

  void choose_bounds() {
    verdict_.is_lossy = options_.conversion.weights.is_lossy();
    Bounds& bounds = verdict_.bounds = {options_.tolerance, options_.min_cosine};
    if (bounds.tolerance || bounds.min_cosine) return;
    if (verdict_.is_lossy) {
      bounds.min_cosine = usual_min_cosine;
      return;
    }
    bounds.tolerance = usual_tolerance;
    const auto any = [&](bool OutputFacts::* fact) {
      return std::ranges::any_of(facts_, [&](const auto& each) { return each.second.*fact; });
    };
    if (!any(&OutputFacts::is_rounded_to_16)) return;
    const bool has_bytes = any(&OutputFacts::is_rounded_to_8);
    bounds.tolerance = has_bytes ? tolerance_of_bytes : tolerance_of_halves;
    note(
        "The model rounds its activations to {} bits, so what depends on them has the tolerance "
        "{:g}.",
        has_bytes ? 8 : 16, *bounds.tolerance);
  }

  Bounds bounds_for(const OutputFacts& facts, bool is_recorded) const {
    if (options_.tolerance || options_.min_cosine || verdict_.is_lossy) return verdict_.bounds;
    return {.tolerance = facts.is_rounded_to_8    ? tolerance_of_bytes
                         : facts.is_rounded_to_16 ? tolerance_of_halves
                                                  : usual_tolerance,
            .negligible_gap = is_recorded ? 0 : gap_between_runtimes};
  }

  Runner& reference() {
    verdict_.reference = reference_.name();
    verdict_.is_weaker = reference_.kind() == ReferenceKind::unoptimized;
    return reference_.runner();
  }

  void take_given(Consumer take) {
    for (DataSet& set : read_data_sets(options_.inputs, model_)) {
      if (const std::string why = misfit(set.inputs, module_, model_.constants); !why.empty()) {
        // Only an override can be a reason to leave a set out.
        if (!has_overrides(model_.options))
          throw Error(ErrorKind::invalid, "{} does not fit: {}", set.origin, why);
        note("{} does not fit: {}.", set.origin, why);
      } else if (!missing_inputs(set.inputs, module_).empty()) {
        generate(set.inputs, take);
      } else {
        take(given_trial(std::move(set)));
      }
    }
    if (verdict_.runs.empty())
      throw Error(ErrorKind::invalid, "{}", printable(verdict_.notes.back()));
  }

  Trial given_trial(DataSet set) {
    if (options_.reference) set.recorded.clear();
    Trial trial = {set.origin, std::move(set.inputs), set.recorded, set.recorded};
    trial.feed.insert(model_.constants.begin(), model_.constants.end());
    if (trial.recorded.size() == verdict_.outputs.size()) return trial;
    try {
      trial.expected.merge(reference().run(trial.feed));
    } catch (const RunFailure& failure) {
      throw Error(ErrorKind::invalid, "{} cannot run {}: {}", verdict_.reference, trial.origin,
                  failure.what());
    }
    return trial;
  }

  void generate(NamedValues given, Consumer take) {
    const SourceModel overridden(verdict_.source,
                                 with_overrides(options_.conversion, options_.overrides));
    given.insert(overridden.constants.begin(), overridden.constants.end());
    InputGenerator generator(*overridden.module, options_.seed);
    CategoryChoice categories(model_, options_.seed);
    Runner& runner = reference();
    const auto timeout = std::exchange(runner.timeout, timeout_for_guesses);
    const size_t runs_before = verdict_.runs.size();
    std::string refusal;
    for (size_t set = 0; set < generator.set_count(); ++set) {
      Trial trial = {.origin = fmt::format("generated set {}", verdict_.runs.size() + 1),
                     .is_generated = true};
      options_.progress(fmt::format("looking for {}", trial.origin));
      for (size_t i = 0; i < generator.candidates_per_set() && trial.expected.empty(); ++i) {
        try {
          trial.feed = categories.fill(generator.next(set, i, given), given, i == 0);
          trial.expected = runner.run(trial.feed);
        } catch (const RunFailure& failure) {
          if (refusal.empty()) refusal = failure.what();
          if (dynamic_cast<const Timeout*>(&failure) != nullptr) break;
        }
      }
      if (trial.expected.empty()) continue;
      if (const std::string why = misfit(trial.feed, module_, model_.constants); !why.empty()) {
        throw Error(ErrorKind::usage, "the overrides do not fit: {}", why);
      }
      take(trial);
    }
    runner.timeout = timeout;
    if (verdict_.runs.size() > runs_before) return;
    throw Error(ErrorKind::usage,
                "{} took none of the generated inputs. Set them with --shape, --dim and --set, or "
                "give some with --inputs. Of the first it said: {}",
                verdict_.reference, refusal);
  }

  /// Whether the reference itself moves as far when its inputs are merely rounded otherwise.
  bool is_unstable(const Trial& trial, const std::string& name, const Difference& ours) {
    if (!trial.is_generated || verdict_.is_lossy) return false;
    const NamedValues again = reference().run(nudged(trial.feed, model_.constants));
    const Difference own = compare(again.at(name), trial.expected.at(name));
    if (!own.fault.empty() || (!own.first_unequal.empty() && ours.fault.empty())) return true;
    return ours.fault.empty() && ours.first_unequal.empty() && ours.error <= 4 * own.error;
  }

  /// Nonsense takes few of the steps that real inputs span, so each flipped rounding weighs more.
  bool is_rounding_noise(const Trial& trial, const Difference& ours) const {
    constexpr Bounds roughly_alike = {.min_cosine = 0.95};
    return trial.is_generated && !options_.tolerance && !options_.min_cosine &&
           !verdict_.is_lossy && roughly_alike.admit(ours);
  }

  /// Returns the first mismatch.
  std::string judge_outputs(const Trial& trial, const NamedValues& answer) {
    std::string mismatch;
    for (Verdict::Output& output : verdict_.outputs) {
      const OutputFacts& facts = facts_.at(output.name);
      const bool is_recorded = trial.recorded.contains(output.name);
      if (facts.depends_on_random && !is_recorded) {
        output.skip_reason = "it depends on random numbers";
        continue;
      }
      const Difference difference =
          compare(answer.at(output.name), trial.expected.at(output.name), facts.meaning);
      const Bounds bounds = bounds_for(facts, is_recorded);
      const bool is_right = bounds.admit(difference);
      if (!is_right && is_unstable(trial, output.name, difference)) {
        output.skip_reason = "the reference itself is unstable on a generated set";
        continue;
      }
      if (!is_right && facts.is_rounded_to_8 && is_rounding_noise(trial, difference)) {
        output.skip_reason = "rounding to 8 bits is unstable on a generated set";
        continue;
      }
      if (!output.worst) output.worst.emplace();
      output.worst->merge(difference);
      output.is_right &= is_right;
      if (is_right || !mismatch.empty()) continue;
      mismatch = fmt::format("'{}' is wrong: {}", output.name, explanation(difference, bounds));
    }
    return mismatch;
  }

  void judge(const Trial& trial) {
    Verdict::Run run = {.origin = trial.origin};
    if (trial.recorded.size() < verdict_.outputs.size()) run.reference = reference_.kind();
    for (const Module::Input& input : module_.inputs) {
      const auto value = trial.feed.find(input.name);
      if (value != trial.feed.end()) run.inputs.emplace_back(input.name, describe(value->second));
    }
    for (const auto& [runner, mode] : subjects_) {
      std::optional<NamedValues> answer;
      try {
        answer = runner->run(trial.feed);
      } catch (const RunFailure& failure) {
        run.mismatch = fmt::format("the run fails: {}", failure.what());
      }
      if (answer) run.mismatch = judge_outputs(trial, *answer);
      if (run.mismatch.empty()) continue;
      if (!mode.delegates) {
        run.mismatch +=
            fmt::format(", but only without {}'s delegate", mode.backend->interpreter->runtime);
      }
      if (!wrong_) wrong_ = {trial, mode};
      break;
    }
    verdict_.runs.push_back(std::move(run));
  }

  void explain() {
    if (verdict_.is_lossy) {
      note("The file's weights are rounded. Wider ones, or --weights auto, lose less.");
      return;
    }
    options_.progress("looking for the first wrong node");
    try {
      trace_mismatch();
    } catch (const Error& error) {
      note("The first wrong node was not found: {}.", error.what());
    }
  }

  void trace_mismatch() {
    const auto& [trial, mode] = *wrong_;
    const Treatment treatment = {
        {without_overrides(options_.conversion.import), options_.conversion.optimize}, mode};
    const Case whole = {model_.as_onnx(trial.feed).numbered().overridden(module_, model_.constants),
                        trial.feed};
    const Bounds bounds = {.tolerance = verdict_.bounds.tolerance.value_or(usual_tolerance),
                           .negligible_gap = gap_between_runtimes};
    const std::optional<Culprit> culprit = trace(whole, treatment, reference_, bounds);
    if (!culprit && !options_.conversion.states.empty()) {
      note("A new conversion without --state agrees with {}.", reference_.name());
      return;
    }
    if (!culprit) {
      note("A new conversion agrees with {}. So the file{} may come from another model or version.",
           reference_.name(), trial.recorded.empty() ? "" : " or the recorded outputs");
      return;
    }
    verdict_.cause = {culprit->node, culprit->rule};
    const fs::path folder =
        options_.case_folder.empty() ? make_temporary_folder() : options_.case_folder;
    try {
      save_case(*culprit, folder);
      verdict_.cause->case_folder = folder;
    } catch (const std::runtime_error& error) {
      note("The small case was not saved: {}.", error.what());
    }
  }

  const Options& options_;
  SourceModel model_;
  const Module& module_;
  std::map<std::string, OutputFacts> facts_;
  Reference reference_;
  Verdict verdict_;
  std::vector<Subject> subjects_;
  /// The first trial that went wrong, and how the file was run.
  std::optional<std::pair<Trial, RunMode>> wrong_;
};

}  // namespace

std::string Verdict::mismatch() const {
  for (const Run& run : runs) {
    if (!run.mismatch.empty()) return fmt::format("on {}, {}", run.origin, run.mismatch);
  }
  return "";
}

Verdict verify(const fs::path& source, const fs::path& file, const Options& options) {
  check_case_folder(options.case_folder);
  options.progress("reading the model");
  return Verification(source, file, options).run();
}

}  // namespace pith::verify

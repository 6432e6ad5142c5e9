#include "tools/verify/record.h"

#include <algorithm>

#include "tools/verify/tracing/trace.h"

namespace pith::verify {
namespace {

/// Where no rounding flips between two runtimes, one seldom does in a third.
constexpr int suspicions_beyond_chance = 8;

bool is_blank(const Verdict::Output& output) {
  return output.worst && output.worst->numbers > 0 && output.worst->nonzeros == 0;
}

}  // namespace

Record::Record(const Comparison& comparison, const std::filesystem::path& file,
               const Options& options)
    : verdict{.source = comparison.source.path.string(), .file = file.string()},
      options_(options),
      grade_(comparison.standard.grade()) {
  for (const std::string& name : comparison.source.module->output_names) {
    if (std::ranges::count(verdict.outputs, name, &Verdict::Output::name) > 0) continue;
    verdict.outputs.push_back({name, comparison.standard.budget_for(name)});
  }
  verdict.is_lossy = grade_ != nullptr;
  verdict.common = options.budgets.common;
  if (!verdict.common.bounds().empty()) return;
  if (verdict.is_lossy) {
    verdict.common.min_cosine = grade_->cosine;
    return;
  }
  OutputFacts coarsest;
  for (const auto& [name, facts] : comparison.standard.facts()) {
    coarsest.activation_bits = std::min(coarsest.activation_bits, facts.activation_bits);
  }
  verdict.common.max_error = tolerance_for(coarsest);
  if (coarsest.activation_bits == 32) return;
  note(
      "The model rounds its activations to {} bits, so what depends on them has the tolerance "
      "{:g}.",
      coarsest.activation_bits, tolerance_for(coarsest));
}

void Record::add(Comparison& comparison, const Trial& trial, const Comparison::Outcome& outcome,
                 bool is_conclusive) {
  const bool is_first_mismatch = !outcome.mismatch.empty() && !is_wrong();
  Verdict::Run run = {.origin = trial.origin, .mismatch = outcome.mismatch};
  if (trial.recorded.size() < verdict.outputs.size()) {
    run.reference = comparison.reference.kind();
    if (is_conclusive) verdict.reference = comparison.reference.name();
    verdict.is_weaker |= is_conclusive && run.reference == ReferenceKind::unoptimized;
  }
  for (const Module::Input& input : comparison.source.module->inputs) {
    const auto value = trial.feed.find(input.name);
    if (value != trial.feed.end()) run.inputs.emplace_back(input.name, describe(value->second));
  }
  verdict.runs.push_back(std::move(run));

  for (Verdict::Output& output : verdict.outputs) {
    if (outcome.outputs.empty()) break;
    const bool is_rough =
        verdict.is_lossy && !comparison.standard.holds_to_budget(output.name, trial.inputs);
    const auto& [ruling, reason, difference, is_suspect] = outcome.outputs.at(output.name);
    // Other runtimes' integer kernels round in their own ways.
    if (is_suspect && !outcome.mode.backend->interpreter) ++suspicions_[output.name];
    if (ruling == Judgement::right && difference.distance() <= tolerance_for({}))
      cleared_.insert(output.name);
    if (ruling == Judgement::not_compared && is_conclusive) output.skip_reason = reason;
    if (ruling == Judgement::not_compared) continue;
    if (ruling == Judgement::right && (!is_conclusive || (is_rough && output.worst))) continue;
    if (ruling == Judgement::right && !reason.empty()) output.remark = reason;
    output.is_right &= ruling == Judgement::right;
    (output.worst ? *output.worst : output.worst.emplace()).merge(difference);
    if (!is_rough) measured_.insert(output.name);
  }
  if (is_first_mismatch && !verdict.is_lossy) explain(comparison, trial, outcome.mode);
}

Names Record::unchecked(bool or_only_zeros) const {
  Names names;
  for (const Verdict::Output& output : verdict.outputs) {
    const bool is_suspect = suspicions_.contains(output.name) && !cleared_.contains(output.name);
    if (!output.worst || is_suspect || (or_only_zeros && is_blank(output)))
      names.insert(output.name);
  }
  return names;
}

Verdict Record::close() && {
  for (Verdict::Output& output : verdict.outputs) {
    if (suspicions_[output.name] >= suspicions_beyond_chance && !cleared_.contains(output.name)) {
      output.breach =
          fmt::format("it differs on all {} inputs on which rounding leaves the reference exact",
                      suspicions_[output.name]);
      output.is_right = false;
    }
    // Zeros show little, unless the output is never anything else.
    if (output.is_right && is_blank(output) && !output.skip_reason.empty()) output.worst.reset();
    if (is_blank(output)) output.remark = "it was all zeros on every input that was tried";
    if (!output.worst || !output.is_right || !measured_.contains(output.name)) continue;
    output.breach = output.budget.breach_of_means(*output.worst);
    output.is_right = output.breach.empty();
  }
  if (verdict.is_lossy && is_wrong()) {
    note("{}{}", grade_->advice,
         options_.inputs.empty() ? " Real inputs, given with --inputs, show best what is lost."
                                 : "");
  }
  return std::move(verdict);
}

void Record::explain(Comparison& comparison, const Trial& trial, RunMode mode) {
  options_.progress("looking for the first wrong node");
  const ConvertOptions& conversion = options_.conversion;
  const Treatment treatment = {{.import = without_overrides(conversion.import),
                                .optimize = conversion.optimize,
                                .halves = {.use = HalfOptions::Use::never}},
                               mode,
                               options_.budgets.common.max_error};
  std::optional<Culprit> culprit;
  try {
    culprit = trace(comparison.source, trial.feed, treatment, comparison.reference);
  } catch (const Error& error) {
    return note("The first wrong node was not found: {}.", error.what());
  }
  const std::string reference = comparison.reference.name();
  if (!culprit && !conversion.states.empty()) {
    return note("A new conversion without --state agrees with {}.", reference);
  }
  if (!culprit) {
    return note(
        "A new conversion agrees with {}. So the file{} may come from another model or version.",
        reference, trial.recorded.empty() ? "" : " or the recorded outputs");
  }
  verdict.cause = {culprit->node, culprit->rule};
  const std::filesystem::path folder =
      options_.case_folder.empty() ? make_temporary_folder() : options_.case_folder;
  try {
    save_case(*culprit, folder);
    verdict.cause->case_folder = folder;
  } catch (const std::runtime_error& error) {
    note("The small case was not saved: {}.", error.what());
  }
}

}  // namespace pith::verify

#include "tools/verify/judging/judge.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "converter/ports/names.h"
#include "optimizer/errors/suggestions.h"
#include "tools/verify/judging/float64.h"
#include "tools/verify/judging/rows.h"
#include "tools/verify/judging/spread.h"

namespace pith::verify {
namespace {

/// Noise that covers the longest sums and the loosest functions of any runtime.
constexpr double generous_noise = 0x1p-17;
/// Noise that is no more than good kernels have.
constexpr double honest_noise = 0x1p-22;
constexpr size_t most_noisy_runs = 16;
/// Where anything is rounded coarsely, noise has long tails.
constexpr double share_of_outliers = 0.01;
/// Integer kernels may differ by a step, which is about this share of a typical value.
constexpr double error_of_a_byte = 0.02;

Judgement wrong(std::string reason, const Difference& difference) {
  return {Judgement::wrong, std::move(reason), difference};
}

Judgement not_compared(std::string reason) { return {Judgement::not_compared, std::move(reason)}; }

double norm_of(const Difference& difference) { return std::sqrt(difference.energy); }

bool keeps(const Budget& budget, const Difference& difference) {
  return budget.breach(difference).empty() && budget.breach_of_means(difference).empty();
}

/// A measure that users chose tells what the output is.
void follow_budget(const Budget& budget, const Type& type, OutputFacts& facts) {
  Meaning& meaning = facts.reading.meaning;
  const bool wants_classes = budget.max_kl || budget.min_top_1;
  if (wants_classes && meaning != Meaning::probabilities) meaning = Meaning::logits;
  if (budget.max_spectral_distance) meaning = Meaning::waveform;
  if (budget.min_matched && !facts.row_axis) {
    facts.row_axis = type.ranked() && type.rank() > 1 && type.size(0) == 1 ? 1 : 0;
  }
}

}  // namespace

/// The judging of one run, whose outputs share the further runs that any of them needs.
class Judge::Hearing {
 public:
  Hearing(Judge& judge, const Evidence& evidence)
      : judge_(judge), evidence_(evidence), spread_(evidence.expected) {}

  Judgement judge(const std::string& name) {
    const OutputFacts& facts = judge_.facts_.at(name);
    if (facts.depends_on_random && !evidence_.steady.contains(name)) {
      return not_compared("it depends on random numbers");
    }
    const Difference difference = compare(actual(name), expected(name), facts.reading);
    const std::optional<Budget> chosen = judge_.budgets_.chosen_for(name);
    const bool is_lossy = judge_.grade_ != nullptr;
    Judgement judgement = is_lossy && evidence_.inputs == Inputs::contrived
                              ? roughly(name, difference)
                          : chosen   ? by_choice(name, difference, *chosen)
                          : is_lossy ? by_grade(name, difference)
                                     : exactly(name, difference);
    // Rows of zeros are padding.
    const bool is_void = difference.fault.empty() && !facts.is_always_empty &&
                         (difference.numbers == 0 ||
                          (facts.row_axis && difference.nonzeros == 0 && !facts.has_labels));
    if (judgement.ruling == Judgement::right && is_void)
      return not_compared("it is empty, or has no finite value");
    return judgement;
  }

 private:
  const PortValue& actual(const std::string& name) const { return evidence_.actual.at(name); }
  const PortValue& expected(const std::string& name) const { return evidence_.expected.at(name); }

  static Judgement within(const Budget& budget, const Difference& difference) {
    std::string breach = budget.breach(difference);
    return {breach.empty() ? Judgement::right : Judgement::wrong, std::move(breach), difference};
  }

  Judgement by_choice(const std::string& name, const Difference& difference, const Budget& budget) {
    Judgement judgement = within(budget, difference);
    if (judgement.ruling == Judgement::wrong || budget.min_matched) {
      const double tolerance = judge_.grade_ != nullptr ? judge_.grade_->row_tolerance : 1e-2;
      judgement = within(budget, by_rows(name, tolerance).value_or(difference));
    }
    const bool may_be_unstable = judge_.grade_ == nullptr && evidence_.inputs != Inputs::given;
    if (judgement.ruling == Judgement::wrong && may_be_unstable &&
        difference.distance() > tolerance_for(judge_.facts_.at(name)) &&
        exactly(name, difference).ruling != Judgement::wrong) {
      return unstable();
    }
    return judgement;
  }

  Judgement by_grade(const std::string& name, const Difference& difference) {
    const std::optional<Difference> rows = by_rows(name, judge_.grade_->row_tolerance);
    Judgement judgement = within(judge_.budget_for(name), rows.value_or(difference));
    if (judgement.ruling == Judgement::wrong || rows || difference.spectral_distance)
      return judgement;
    const Spread::Outliers beyond = outliers(name, difference);
    return beyond.count > 0 ? off_its_scale(beyond, difference) : judgement;
  }

  /// Rounded weights may do badly on contrived inputs, but no worse than noise does.
  Judgement roughly(const std::string& name, const Difference& difference) {
    const OutputFacts& facts = judge_.facts_.at(name);
    const bool may_change_shape = facts.row_axis || facts.reading.meaning == Meaning::waveform;
    if (!may_change_shape) {
      if (!difference.fault.empty()) return wrong(difference.fault, difference);
      const Spread::Outliers beyond = outliers(name, difference);
      if (beyond.count > 0) return off_its_scale(beyond, difference);
    }
    const Grade& grade = *judge_.grade_;
    const Difference shown = by_rows(name, grade.row_tolerance).value_or(difference);
    return keeps(judge_.budget_for(name), shown) ? Judgement{.difference = shown} : unstable();
  }

  Judgement exactly(const std::string& name, const Difference& difference) {
    const OutputFacts& facts = judge_.facts_.at(name);
    const Budget budget = {.max_error = tolerance_for(facts)};
    Judgement judgement = within(budget, difference);
    if (const PairedRows* rows = paired(name, *budget.max_error);
        rows != nullptr && rows->is_sorted && rows->matched.value() == 1) {
      return {.difference = *by_rows(name, *budget.max_error)};
    }
    if (difference.has_number_for_nan && evidence_.inputs != Inputs::given) {
      // Runtimes differ on what lies outside an operator's domain. But no rule may lose a NaN.
      const PortValue* imported = in_float64(name);
      if (imported != nullptr && compare(actual(name), *imported).fault.empty()) {
        return not_compared("the reference gives NaN");
      }
    }
    if (!difference.fault.empty()) {
      while (!spread_.changes_form(name) && spread_.runs() < most_noisy_runs / 2) add_noisy_run();
      return spread_.changes_form(name) ? settled(name, judgement) : judgement;
    }
    const Spread::Outliers beyond = outliers(name, difference);
    if (beyond.count > 0) {
      return judgement.ruling == Judgement::wrong ? judgement : off_its_scale(beyond, difference);
    }
    if (beyond.is_swamped && facts.activation_bits == 32 && !facts.has_labels) {
      return not_compared("it is no larger than the rounding errors in it");
    }
    if (judgement.ruling == Judgement::wrong) judgement = settled(name, judgement);
    const bool has_flipped = facts.activation_bits == 8 && norm_of(difference) > error_of_a_byte;
    if (judgement.ruling == Judgement::wrong || !has_flipped) return judgement;
    // The tolerance for bytes is wide, to let a few values flip. All of them together show more.
    if (!is_as_exact(name, [](const Difference& each) { return norm_of(each); }, error_of_a_byte)) {
      return wrong(
          fmt::format("its errors' norm is {:.2g} of its own, which is more than rounding explains",
                      norm_of(difference)),
          difference);
    }
    judgement.is_suspect = in_float64(name) != nullptr &&
                           from_truth(name, expected(name)).distance() <= tolerance_for({});
    return judgement;
  }

  /// Returns how far a value is from the output in float64, which must have run.
  Difference from_truth(const std::string& name, const PortValue& value) {
    return compare(value, *in_float64(name), judge_.facts_.at(name).reading);
  }

  /// Whether the file is no further from float64 than `floor`, or than twice the reference or any
  /// honest run.
  bool is_as_exact(const std::string& name, FunctionRef<double(const Difference&)> measure,
                   double floor) {
    if (in_float64(name) == nullptr) return true;
    const double ours = measure(from_truth(name, actual(name)));
    double allowed = std::max(floor, 2 * measure(from_truth(name, expected(name))));
    for (size_t run = 0; ours > allowed && run < most_noisy_runs / 2; ++run) {
      const std::optional<NamedValues>& noisy = honest_run(run);
      allowed =
          std::max(allowed, noisy ? 2 * measure(from_truth(name, noisy->at(name))) : HUGE_VAL);
    }
    return ours <= allowed;
  }

  /// Takes a breach that rounding may explain, and holds the file to what float64 gives.
  Judgement settled(const std::string& name, Judgement breach) {
    const OutputFacts& facts = judge_.facts_.at(name);
    if (in_float64(name) == nullptr) return unstable();
    const auto distance = [](const Difference& each) { return each.distance(); };
    if (!is_as_exact(name, distance, facts.has_labels ? 0 : tolerance_for(facts))) return breach;
    const Difference difference =
        by_rows(name, Grade::of_bytes().row_tolerance).value_or(breach.difference);
    if (!shows_enough(name, difference)) return unstable();
    return {Judgement::right,
            fmt::format("rounding alone moves it beyond the tolerance: the file is {:.1e} from "
                        "float64, and the reference {:.1e}",
                        from_truth(name, actual(name)).distance(),
                        from_truth(name, expected(name)).distance()),
            difference};
  }

  /// Whether an answer that rounding has moved far is still near enough to tell a right file by.
  bool shows_enough(const std::string& name, const Difference& difference) const {
    const OutputFacts& facts = judge_.facts_.at(name);
    if (keeps(Grade::of_bytes().budget_for(facts), difference)) return true;
    // Or a few values lie at a step of their function, as phases of pi do, and all others agree.
    return are_alike(actual(name), expected(name)) &&
           Spread(evidence_.expected).outliers(name, actual(name), tolerance_for(facts)).count <
               difference.nonzeros / 4;
  }

  static Judgement unstable() { return not_compared("rounding alone changes it"); }

  static Judgement off_its_scale(const Spread::Outliers& beyond, const Difference& difference) {
    return wrong(fmt::format("{}, and {} of its {} values are off by more than rounding explains",
                             beyond.worst, beyond.count, difference.numbers),
                 difference);
  }

  /// Returns the values that noise does not explain, or none if it explains enough of them.
  Spread::Outliers outliers(const std::string& name, const Difference& difference) {
    const OutputFacts& facts = judge_.facts_.at(name);
    const bool is_coarse = judge_.grade_ != nullptr || facts.activation_bits < 32;
    const double tolerance =
        facts.has_labels ? 0 : std::max(tolerance_for(facts), is_coarse ? 1e-2 : 0);
    const double allowed = is_coarse ? share_of_outliers * difference.numbers : 0;
    for (int64_t before = INT64_MAX;; add_noisy_run()) {
      Spread::Outliers found = spread_.outliers(name, actual(name), tolerance);
      if (found.count <= allowed)
        return {.is_swamped = found.is_swamped && difference.error > tolerance};
      // More runs help only a few values each.
      const bool is_hopeless =
          spread_.runs() >= 4 && found.count > std::max<double>(100, 0.9 * before);
      if (is_hopeless || spread_.runs() >= most_noisy_runs) {
        // Without a spread nothing is known of the scales, and the budget alone decides.
        const bool breaks_budget = judge_.grade_ == nullptr && difference.distance() > tolerance;
        return spread_.covers(name) || breaks_budget ? found : Spread::Outliers();
      }
      before = found.count;
    }
  }

  const PairedRows* paired(const std::string& name, double tolerance) {
    if (!judge_.facts_.at(name).row_axis) return nullptr;
    if (!rows_.contains(tolerance)) {
      std::map<std::string, size_t> axes;
      for (const auto& [each, facts] : judge_.facts_) {
        if (facts.row_axis) axes[each] = *facts.row_axis;
      }
      rows_[tolerance] = pair_rows(evidence_.actual, evidence_.expected, axes, tolerance);
    }
    return rows_[tolerance].contains(name) ? &rows_[tolerance].at(name) : nullptr;
  }

  /// Returns the difference of the rows that match, if the output has rows.
  std::optional<Difference> by_rows(const std::string& name, double tolerance) {
    const PairedRows* rows = paired(name, tolerance);
    if (rows == nullptr) return std::nullopt;
    Difference difference = compare(rows->actual, rows->expected);
    difference.matched = rows->matched;
    return difference;
  }

  std::optional<NamedValues> attempt(Runner& runner) const {
    try {
      return evidence_.repeat(runner);
    } catch (const RunFailure&) {
      return std::nullopt;
    }
  }

  std::optional<NamedValues> noisy_run(double level) {
    std::unique_ptr<NoisyModel>& noisy = judge_.noisy_;
    if (noisy == nullptr) {
      noisy = std::make_unique<NoisyModel>(
          judge_.source_, judge_.grade_ != nullptr ? judge_.grade_->weight_noise : 0);
    }
    noisy->level = level;
    return attempt(*noisy);
  }

  void add_noisy_run() {
    const std::optional<NamedValues> noisy = noisy_run(generous_noise);
    noisy ? spread_.add(*noisy) : spread_.add_failure();
  }

  const std::optional<NamedValues>& honest_run(size_t index) {
    if (index == honest_runs_.size()) honest_runs_.push_back(noisy_run(honest_noise));
    return honest_runs_[index];
  }

  /// Returns null if the run fails.
  const PortValue* in_float64(const std::string& name) {
    if (judge_.float64_ == nullptr) {
      const std::unique_ptr<Module> wide = judge_.source_.clone();
      widen_to_float64(*wide);
      judge_.float64_ = unoptimized_runner(*wide);
    }
    if (!truth_) truth_ = attempt(*judge_.float64_);
    return truth_ ? &truth_->at(name) : nullptr;
  }

  Judge& judge_;
  const Evidence& evidence_;
  Spread spread_;
  /// The key is the tolerance.
  std::map<double, std::map<std::string, PairedRows>> rows_;
  std::vector<std::optional<NamedValues>> honest_runs_;
  std::optional<NamedValues> truth_;
};

Judge::Judge(const Module& source, Budgets budgets, const Grade* grade)
    : source_(source), budgets_(std::move(budgets)), grade_(grade), facts_(output_facts(source)) {
  const std::vector<std::string>& names = source.output_names;
  for (const std::string& pattern : budgets_.named | std::views::keys) {
    if (std::ranges::any_of(names, std::bind_front(matches, pattern))) continue;
    throw_unknown("output", pattern, {names.begin(), names.end()});
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (const std::optional<Budget> chosen = budgets_.chosen_for(names[i])) {
      follow_budget(*chosen, source.body().results()[i]->type, facts_.at(names[i]));
    }
  }
}

Budget Judge::budget_for(const std::string& output) const {
  const OutputFacts& facts = facts_.at(output);
  return budgets_.chosen_for(output).value_or(
      grade_ != nullptr ? grade_->budget_for(facts) : Budget{.max_error = tolerance_for(facts)});
}

std::map<std::string, Judgement> Judge::judge(const Evidence& evidence) {
  Hearing hearing(*this, evidence);
  std::map<std::string, Judgement> judgements;
  for (const std::string& name : facts_ | std::views::keys) judgements[name] = hearing.judge(name);
  return judgements;
}

}  // namespace pith::verify

#include "tools/verify/judging/judge.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "converter/ports/names.h"
#include "optimizer/errors/suggestions.h"
#include "tools/verify/judging/rows.h"

namespace pith::verify {
namespace {

constexpr size_t most_generous_runs = 16;
constexpr size_t most_ordinary_runs = 8;
/// Integer kernels may differ by a step, which is about this share of a typical value.
constexpr double error_of_a_byte = 0.02;
/// Fewer values than this may all lie near 0 by chance, where no cosine means anything.
constexpr int64_t least_for_a_cosine = 8;

using Measure = double (*)(const Difference&);

double distance_of(const Difference& difference) { return difference.distance(); }
double norm_of(const Difference& difference) { return std::sqrt(difference.energy); }

/// Returns the figure that suits the output, which is 0 for equal answers.
double loss_of(const Difference& difference) {
  if (difference.spectral_distance) return *difference.spectral_distance;
  if (!difference.fault.empty()) return HUGE_VAL;
  if (const std::optional<double> matched = difference.matched.value()) return 1 - *matched;
  return std::max(norm_of(difference), 1 - difference.equal_share.value_or(1));
}

bool keeps(const Budget& budget, const Difference& difference) {
  return budget.breach(difference).empty() && budget.breach_of_means(difference).empty();
}

Judgement wrong(std::string reason, const Difference& difference) {
  return {Judgement::wrong, std::move(reason), difference};
}

Judgement within(const Budget& budget, const Difference& difference) {
  std::string breach = budget.breach(difference);
  return {breach.empty() ? Judgement::right : Judgement::wrong, std::move(breach), difference};
}

Judgement not_compared(std::string reason) { return {Judgement::not_compared, std::move(reason)}; }
Judgement unstable() { return not_compared("rounding alone changes it"); }

/// A measure that users chose tells what the output is.
void follow_budget(const Budget& budget, const std::string& name, const Type& type,
                   OutputFacts& facts) {
  if (facts.has_labels && (budget.max_kl || budget.max_spectral_distance)) {
    throw Error(ErrorKind::usage, "'{}' is {}, which has no KL divergence or spectrum", name,
                to_string(type));
  }
  Meaning& meaning = facts.reading.meaning;
  const bool wants_classes = budget.max_kl || budget.min_top_1;
  if (wants_classes && meaning != Meaning::probabilities) meaning = Meaning::logits;
  if (wants_classes) facts.reading.has_level = false;
  if (budget.max_spectral_distance) meaning = Meaning::waveform;
  if (budget.min_matched && !facts.row_axis) {
    facts.row_axis = {type.ranked() && type.rank() > 1 && type.size(0) == 1 ? 1U : 0U, true};
  }
}

}  // namespace

/// Judges one output of one run.
class Judge::OfOutput {
 public:
  OfOutput(const Judge& judge, const Answers& answers, Reruns& reruns, const std::string& name)
      : judge_(judge),
        answers_(answers),
        reruns_(reruns),
        name_(name),
        facts_(judge.facts_.at(name)),
        grade_(judge.grade_),
        actual_(answers.actual.at(name)),
        expected_(answers.expected.at(name)),
        difference_(compare(actual_, expected_, facts_.reading)) {}

  Judgement judge() {
    if (facts_.depends_on_random && !answers_.recorded.contains(name_)) {
      return not_compared("it depends on random numbers");
    }
    const std::optional<Budget> chosen = judge_.budgets_.chosen_for(name_);
    const bool says_little =
        !judge_.holds_to_budget(name_, answers_.inputs) ||
        (!chosen && facts_.reading.meaning != Meaning::probabilities && !facts_.has_labels &&
         !facts_.row_axis && difference_.numbers < least_for_a_cosine);
    Judgement judgement = grade_ != nullptr && says_little ? by_noise()
                          : chosen                         ? by_choice(*chosen)
                          : grade_ != nullptr              ? by_grade()
                                                           : by_tolerance();
    // Rows of zeros are padding.
    const bool is_padding = facts_.row_axis && !facts_.has_labels && difference_.nonzeros == 0;
    const bool is_void = difference_.fault.empty() && (difference_.numbers == 0 || is_padding);
    if (judgement.ruling == Judgement::right && is_void && !facts_.is_always_empty) {
      return not_compared("it is empty, or has no finite value");
    }
    return judgement;
  }

  /// Judges a quantized output, whose flips it adds to those of the earlier runs.
  Judgement judge_with_flips(Flips& so_far) {
    Judgement strict = judge();
    if (!difference_.fault.empty() || judge_.budgets_.chosen_for(name_)) return strict;
    NamedValues mended = answers_.actual;
    const Flips flips = undo_flips(mended.at(name_), expected_, facts_.steps);
    so_far.merge(flips);
    if (strict.ruling != Judgement::wrong || flips.count == 0) return strict;
    if (!flips.look_like_rounding() || !so_far.look_like_rounding()) return strict;
    if (grade_ != nullptr && !keeps(judge_.budget_for(name_), strict.difference)) return strict;

    const Answers rest = {mended, answers_.expected, answers_.inputs, answers_.repeat,
                          answers_.recorded};
    Judgement lenient = OfOutput(judge_, rest, reruns_, name_).judge();
    if (lenient.ruling == Judgement::wrong) {
      // Where early flips snowball, a few runs do not show how far each value can go.
      if (grade_ == nullptr && flips.are_outweighed() && is_like_noise()) return unstable();
      return wrong(lenient.reason, strict.difference);
    }
    if (lenient.ruling == Judgement::not_compared) return lenient;
    return {Judgement::right,
            fmt::format("{} of its {} values are one step off, as integer kernels may be",
                        flips.count, difference_.numbers),
            strict.difference, grade_ == nullptr && has_flipped() && is_reference_exact()};
  }

 private:
  const Grade& grade_or_bytes() const { return grade_ != nullptr ? *grade_ : Grade::of_bytes(); }

  Judgement by_choice(const Budget& budget) {
    Judgement judgement = within(budget, difference_);
    if (judgement.ruling == Judgement::wrong || budget.min_matched) {
      judgement = within(budget, by_rows(answers_.actual));
    }
    const bool may_be_unstable = grade_ == nullptr && answers_.inputs != Inputs::given &&
                                 difference_.distance() > tolerance_for(facts_);
    if (judgement.ruling != Judgement::wrong || !may_be_unstable) return judgement;
    return by_tolerance().ruling == Judgement::wrong ? judgement : unstable();
  }

  Judgement by_grade() {
    Judgement judgement = within(judge_.budget_for(name_), by_rows(answers_.actual));
    if (judgement.ruling == Judgement::wrong) return judgement;
    return off_own_scale().value_or(judgement);
  }

  /// Rounded weights may break their budget on some inputs, but do no worse than noise.
  Judgement by_noise() {
    if (std::optional<Judgement> off = off_own_scale()) return *off;
    const Budget budget = judge_.budget_for(name_);
    const Difference shown = by_rows(answers_.actual);
    if (keeps(budget, shown)) return {.difference = shown};
    for (size_t run = 0; run < most_ordinary_runs; ++run) {
      const std::optional<NamedValues>& noisy = reruns_.ordinary(run);
      if (!noisy || loss_of(shown) <= 2 * loss_of(by_rows(*noisy))) return unstable();
    }
    const std::string breach = budget.breach(shown);
    return wrong(breach.empty() ? budget.breach_of_means(shown) : breach, shown);
  }

  Judgement by_tolerance() {
    Judgement judgement = within({.max_error = tolerance_for(facts_)}, difference_);
    if (const std::optional<PairedRows> rows = paired(answers_.actual, tolerance_for(facts_));
        rows && rows->has_moved && rows->is_sorted && rows->matched.value() == 1) {
      return {.difference = rows->difference()};
    }
    if (!difference_.fault.empty()) return of_other_form(judgement);
    if (std::optional<Judgement> off = off_own_scale()) {
      if (judgement.ruling == Judgement::wrong) off->reason = judgement.reason + "; " + off->reason;
      return *off;
    }
    if (is_swamped_) return not_compared("it is no larger than the rounding errors in it");
    if (judgement.ruling == Judgement::wrong) judgement = by_float64(judgement);
    if (judgement.ruling == Judgement::wrong || !has_flipped() || !reruns_.in_float64())
      return judgement;

    // The tolerance for bytes is wide, to let a few values flip. All of them together show more.
    if (!is_as_exact(norm_of, error_of_a_byte)) {
      return wrong(
          fmt::format("its errors' norm is {:.2g} of its own, which is more than rounding explains",
                      norm_of(difference_)),
          difference_);
    }
    judgement.is_suspect = is_reference_exact();
    return judgement;
  }

  bool has_flipped() const {
    return facts_.activation_bits == 8 && norm_of(difference_) > error_of_a_byte;
  }

  bool is_reference_exact() {
    return reruns_.in_float64() && from_float64(expected_).distance() <= tolerance_for({});
  }

  /// Whether the errors' norm is at most twice that between two runs with ordinary noise.
  bool is_like_noise() {
    for (size_t run = 0; run < most_ordinary_runs; ++run) {
      if (!reruns_.ordinary(run)) return false;
      if (run == 0) continue;
      const Difference noise =
          compare(reruns_.ordinary(run)->at(name_), reruns_.ordinary(0)->at(name_), facts_.reading);
      if (norm_of(difference_) <= 2 * norm_of(noise)) return true;
    }
    return false;
  }

  /// Takes an answer that has another shape, or is finite in other places.
  Judgement of_other_form(const Judgement& breach) {
    // Runtimes differ on what lies outside an operator's domain. But no rule may lose a NaN.
    if (difference_.has_number_for_nan && answers_.inputs != Inputs::given &&
        reruns_.in_float64() && from_float64(actual_).fault.empty()) {
      return not_compared("the reference gives NaN");
    }
    const Spread& spread = reruns_.spread();
    while (!spread.changes_form(name_) && spread.runs() < most_generous_runs / 2)
      reruns_.widen_spread();
    return spread.changes_form(name_) ? by_float64(breach) : breach;
  }

  /// Takes a breach that noise explains, and settles whose error it is.
  Judgement by_float64(const Judgement& breach) {
    if (!reruns_.in_float64()) return unstable();
    if (!is_as_exact(distance_of, facts_.has_labels ? 0 : tolerance_for(facts_))) return breach;
    const Difference shown = by_rows(answers_.actual);
    if (!keeps(Grade::of_bytes().budget_for(facts_), shown) && !mostly_agrees()) return unstable();
    // Float64 shares Pith's import, so it cannot clear the file without the noise's word.
    if (difference_.fault.empty() && !facts_.has_labels && !reruns_.spread().covers(name_))
      return unstable();
    return {Judgement::right,
            fmt::format("rounding alone moves it beyond the tolerance: the file is {:.1e} from "
                        "float64, and the reference {:.1e}",
                        from_float64(actual_).distance(), from_float64(expected_).distance()),
            shown};
  }

  /// A few values may lie at a step of their function, as phases of pi do.
  bool mostly_agrees() const {
    return are_alike(actual_, expected_) &&
           Spread(answers_.expected).outliers(name_, actual_, tolerance_for(facts_)).count <
               difference_.nonzeros / 4;
  }

  Difference from_float64(const PortValue& value) {
    return compare(value, reruns_.in_float64()->at(name_), facts_.reading);
  }

  /// Whether the file is no further from float64 than `floor`, or than twice the reference or any
  /// run with ordinary noise.
  bool is_as_exact(Measure measure, double floor) {
    const double ours = measure(from_float64(actual_));
    double allowed = std::max(floor, 2 * measure(from_float64(expected_)));
    for (size_t run = 0; ours > allowed && run < most_ordinary_runs; ++run) {
      const std::optional<NamedValues>& noisy = reruns_.ordinary(run);
      allowed = std::max(allowed, noisy ? 2 * measure(from_float64(noisy->at(name_))) : HUGE_VAL);
    }
    return ours <= allowed;
  }

  /// Returns a ruling if noise leaves too many values unexplained.
  std::optional<Judgement> off_own_scale() {
    // Matching has held rows to their own scale.
    if (!difference_.fault.empty() || (grade_ != nullptr && facts_.row_axis)) return std::nullopt;
    const bool is_coarse = grade_ != nullptr || facts_.activation_bits < 32;
    if (is_coarse && facts_.has_labels) return too_many_flips();
    const double tolerance =
        facts_.has_labels ? 0 : std::max(tolerance_for(facts_), is_coarse ? 1e-2 : 0);
    const double allowed = is_coarse ? grade_or_bytes().outliers * difference_.nonzeros : 0;
    // Half floats have no finer step, though a runtime may skip the cast that rounds to them.
    const double step = facts_.activation_bits == 16 && !facts_.has_labels ? 0x1p-24 : 0;
    const Spread& spread = reruns_.spread();
    Spread::Outliers found;
    for (int64_t before = INT64_MAX;; before = found.count, reruns_.widen_spread()) {
      found = spread.outliers(name_, actual_, tolerance, step);
      is_swamped_ = found.is_swamped && !is_coarse && difference_.error > tolerance;
      if (found.count <= allowed) return std::nullopt;
      // More runs help only a few values each.
      const bool is_hopeless = spread.covers(name_) && spread.runs() >= 4 &&
                               found.count > std::max<double>(100, 0.95 * before);
      if (is_hopeless || spread.runs() >= most_generous_runs) break;
    }
    // Without a spread nothing is known of the scales, and the budget alone decides.
    if (!spread.covers(name_)) return std::nullopt;
    return wrong(fmt::format("{}, and {} of its {} values are off by more than rounding explains",
                             found.worst, found.count, difference_.numbers),
                 difference_);
  }

  /// Coarse rounding flips labels that are no near ties, so only their number says anything.
  std::optional<Judgement> too_many_flips() {
    const auto flips_in = [](const Difference& each) {
      return each.labels.count - each.labels.sum;
    };
    const double ours = flips_in(difference_);
    double most = 0;
    for (size_t run = 0; ours > 3 * (most + 1); ++run) {
      if (run == most_ordinary_runs) {
        return wrong(fmt::format("{}, and {} of its values differ, where rounding explains {}",
                                 difference_.first_unequal, ours, most),
                     difference_);
      }
      const std::optional<NamedValues>& noisy = reruns_.ordinary(run);
      if (!noisy || !are_alike(noisy->at(name_), expected_)) break;
      most = std::max(most, flips_in(compare(noisy->at(name_), expected_)));
    }
    return std::nullopt;
  }

  std::optional<PairedRows> paired(const NamedValues& answer, double tolerance) const {
    if (!facts_.row_axis) return std::nullopt;
    std::map<std::string, RowAxis> axes;
    for (const auto& [each, facts] : judge_.facts_) {
      if (facts.row_axis) axes[each] = *facts.row_axis;
    }
    return pair_rows(name_, answer, answers_.expected, axes, tolerance);
  }

  /// Compares the rows that match, or all of an output that has none.
  Difference by_rows(const NamedValues& answer) const {
    const std::optional<PairedRows> rows = paired(answer, grade_or_bytes().row_tolerance);
    if (rows) return rows->difference();
    return &answer == &answers_.actual ? difference_
                                       : compare(answer.at(name_), expected_, facts_.reading);
  }

  const Judge& judge_;
  const Answers& answers_;
  Reruns& reruns_;
  const std::string& name_;
  const OutputFacts& facts_;
  const Grade* grade_;
  const PortValue& actual_;
  const PortValue& expected_;
  /// It goes by position.
  Difference difference_;
  /// Whether `off_own_scale` has found the noise to be larger than every value.
  bool is_swamped_ = false;
};

Judge::Judge(const Module& source, Budgets budgets, const Grade* grade)
    : budgets_(std::move(budgets)),
      grade_(grade),
      facts_(output_facts(source)),
      variants_(source, grade != nullptr ? RoundingErrors{grade->weight_noise, grade->cache_noise,
                                                          grade->join_noise}
                                         : RoundingErrors()) {
  const std::vector<std::string>& names = source.output_names;
  for (const std::string& pattern : budgets_.named | std::views::keys) {
    if (std::ranges::any_of(names, std::bind_front(matches, pattern))) continue;
    throw_unknown("output", pattern, {names.begin(), names.end()});
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (const std::optional<Budget> chosen = budgets_.chosen_for(names[i])) {
      follow_budget(*chosen, names[i], source.body().results()[i]->type, facts_.at(names[i]));
    }
  }
}

Budget Judge::budget_for(const std::string& output) const {
  const OutputFacts& facts = facts_.at(output);
  return budgets_.chosen_for(output).value_or(
      grade_ != nullptr ? grade_->budget_for(facts) : Budget{.max_error = tolerance_for(facts)});
}

bool Judge::holds_to_budget(const std::string& output, Inputs inputs) const {
  if (inputs == Inputs::with_made_up_cache) return budgets_.chosen_for(output).has_value();
  return inputs != Inputs::contrived;
}

std::map<std::string, Judgement> Judge::judge(const Answers& answers) {
  Reruns reruns(variants_, answers.repeat, answers.expected);
  std::map<std::string, Judgement> judgements;
  for (const auto& [name, facts] : facts_) {
    OfOutput output(*this, answers, reruns, name);
    judgements[name] = facts.steps.empty() ? output.judge() : output.judge_with_flips(flips_[name]);
  }
  return judgements;
}

}  // namespace pith::verify

#include "tools/calibrate/attribution.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace pith::calibrate {
namespace {

struct Stretch {
  std::span<const size_t> items;
  double error = 0;
};

class Trials {
 public:
  Trials(MeasureItems measure, size_t count, const ShowProgress& show)
      : measure_(measure), left_(count), countdown_(show, "weighing the layers, trial", count) {}

  size_t left() const { return left_; }

  Stretch measured(std::span<const size_t> items) {
    --left_;
    countdown_.next();
    return {items, std::max(measure_(items), 0.0)};
  }

 private:
  MeasureItems measure_;
  size_t left_;
  Countdown countdown_;
};

/// Takes one trial or two. A difference of errors is trusted only where it is most of the whole.
std::pair<Stretch, Stretch> halves_of(Stretch whole, Trials& trials) {
  const Stretch front = trials.measured(whole.items.first(whole.items.size() / 2));
  const std::span back = whole.items.subspan(front.items.size());
  if (front.error > whole.error / 2) return {front, trials.measured(back)};
  return {front, {back, whole.error - front.error}};
}

using Items = std::span<const size_t>;

std::vector<Items> by_kind(Items items, Items kinds) {
  std::vector<Items> runs;
  for (size_t first = 0, end = 1; !kinds.empty() && end <= items.size(); ++end) {
    if (end < items.size() && kinds[items[end]] == kinds[items[first]]) continue;
    runs.push_back(items.subspan(first, end - first));
    first = end;
  }
  return runs;
}

/// They take about half of the trials.
std::vector<Items> first_stretches(Items items, Items kinds, size_t trials) {
  const size_t count = items.size() <= trials ? items.size() : (trials + 1) / 2;
  std::vector<Items> stretches = by_kind(items, kinds);
  if (stretches.empty() || stretches.size() > trials * 3 / 4) {
    stretches.clear();
    for (size_t i = 0; i < count; ++i) {
      const size_t first = i * items.size() / count;
      stretches.push_back(items.subspan(first, (i + 1) * items.size() / count - first));
    }
  }
  while (stretches.size() < count) {
    Items& longest = *std::ranges::max_element(stretches, {}, &Items::size);
    const Items whole = std::exchange(longest, longest.first(longest.size() / 2));
    stretches.push_back(whole.subspan(whole.size() / 2));
  }
  return stretches;
}

std::vector<Stretch> measure_stretches(Items items, Items kinds, Trials& trials) {
  std::vector<Stretch> stretches;
  for (const Items stretch : first_stretches(items, kinds, trials.left())) {
    stretches.push_back(trials.measured(stretch));
  }
  const auto at_stake = [](const Stretch& each) { return each.items.size() > 1 ? each.error : 0; };
  while (trials.left() >= 2) {
    const auto costliest = std::ranges::max_element(stretches, {}, at_stake);
    if (at_stake(*costliest) == 0) break;
    const auto [front, back] = halves_of(*costliest, trials);
    *costliest = front;
    stretches.push_back(back);
  }
  return stretches;
}

}  // namespace

std::vector<double> attribute_error(std::span<const double> estimates, MeasureItems measure,
                                    const ShowProgress& show, size_t most_trials,
                                    std::span<const size_t> kinds) {
  std::vector<size_t> inexact;
  for (size_t item = 0; item < estimates.size(); ++item) {
    if (estimates[item] != 0) inexact.push_back(item);
  }
  // An estimate that overflowed still outweighs the others.
  const auto weight = [&](size_t item) { return std::fmin(estimates[item], 1e100); };
  Trials trials(measure, std::min(most_trials, inexact.size()), show);
  std::vector<double> errors(estimates.size());
  for (const auto& [items, error] : measure_stretches(inexact, kinds, trials)) {
    double total = 0;
    for (const size_t item : items) total += weight(item);
    for (const size_t item : items) errors[item] = error * (weight(item) / total);
  }
  return errors;
}

}  // namespace pith::calibrate

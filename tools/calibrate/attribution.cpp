#include "tools/calibrate/attribution.h"

#include <algorithm>
#include <cmath>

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

std::vector<Stretch> measure_stretches(std::span<const size_t> items, Trials& trials) {
  const size_t count = items.size() <= trials.left() ? items.size() : (trials.left() + 1) / 2;
  std::vector<Stretch> stretches;
  for (size_t i = 0; i < count; ++i) {
    const size_t first = i * items.size() / count;
    const size_t end = (i + 1) * items.size() / count;
    stretches.push_back(trials.measured(items.subspan(first, end - first)));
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
                                    const ShowProgress& show, size_t most_trials) {
  std::vector<size_t> inexact;
  for (size_t item = 0; item < estimates.size(); ++item) {
    if (estimates[item] != 0) inexact.push_back(item);
  }
  // An estimate that overflowed still outweighs the others.
  const auto weight = [&](size_t item) { return std::fmin(estimates[item], 1e100); };
  Trials trials(measure, std::min(most_trials, inexact.size()), show);
  std::vector<double> errors(estimates.size());
  for (const auto& [items, error] : measure_stretches(inexact, trials)) {
    double total = 0;
    for (const size_t item : items) total += weight(item);
    for (const size_t item : items) errors[item] = error * (weight(item) / total);
  }
  return errors;
}

}  // namespace pith::calibrate

#include "tools/calibrate/range_choice.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "optimizer/ir/folding.h"

namespace pith::calibrate {
namespace {

/// The tails are this share of the values at each end. Full doubt stretches them by this factor.
constexpr double tail_share = 0.01;
constexpr double stretch = 2;
/// Only some inputs have such tails, and a strong response that is clipped is still strong.
constexpr double clipping_weight = 0.25;

/// A histogram's bins that hold values, in order.
struct Points {
  std::vector<float> places;
  std::vector<double> counts;
};

Points with_longer_tails(const Histogram& histogram, double doubt) {
  Points points;
  for (int bin = 0; bin < Histogram::bins; ++bin) {
    if (histogram.counts[bin] == 0) continue;
    // The outer edge stands for a bin, so that a range that ends there holds all of it.
    const auto outer = static_cast<float>(histogram.edge(bin + (bin >= Histogram::middle)));
    points.places.push_back(std::clamp(outer, histogram.extremes.low, histogram.extremes.high));
    points.counts.push_back(histogram.counts[bin]);
  }
  std::vector<double> below(points.counts.size());
  std::partial_sum(points.counts.begin(), points.counts.end(), below.begin());
  const auto quantile = [&](double share) {
    return points.places[std::ranges::lower_bound(below, share * below.back()) - below.begin()];
  };
  const float low = std::min(quantile(tail_share), 0.0F);
  const float high = std::max(quantile(1 - tail_share), 0.0F);
  for (float& place : points.places) {
    place += static_cast<float>((stretch - 1) * doubt) * (place - std::clamp(place, low, high));
  }
  return points;
}

std::vector<double> activated(const std::vector<float>& places, const Attributes& activation) {
  const Constant x = Constant::of<float>({std::ssize(places)}, places);
  if (activation.empty()) return x.reals();
  return evaluate(Op::activation, activation, std::array{&x}).value().front().reals();
}

/// Gives the error of any range from one point to another in constant time.
class Errors {
 public:
  Errors(const Points& points, const Attributes& activation, float step)
      : places_(points.places), results_(activated(places_, activation)), sums_(1) {
    std::vector<float> moved = places_;
    for (float& place : moved) place += place < 0 ? step : -step;
    const std::vector<double> nearby = activated(moved, activation);
    for (size_t i = 0; i < places_.size(); ++i) {
      const double count = points.counts[i];
      const Sums& last = sums_.back();
      sums_.push_back({last.counts + count, last.results + count * results_[i],
                       last.squares + count * results_[i] * results_[i],
                       last.gains + count * std::pow((nearby[i] - results_[i]) / step, 2)});
    }
  }

  double of(size_t first, size_t last) const {
    const double step = (std::max(places_[last], 0.0F) - std::min(places_[first], 0.0F)) / 255.0;
    return step * step / 12 * (sums_[last + 1].gains - sums_[first].gains) +
           clipping_weight * (clipped(0, first, first) + clipped(last + 1, places_.size(), last));
  }

  /// Whether the results at two points are within half a step of all the results' span.
  bool are_alike(size_t a, size_t b) const {
    return std::abs(results_[a] - results_[b]) <=
           std::abs(results_.back() - results_.front()) / 512;
  }

 private:
  /// These are over all points before one. A gain is the square of the activation's slope.
  struct Sums {
    double counts = 0;
    double results = 0;
    double squares = 0;
    double gains = 0;
  };

  double clipped(size_t begin, size_t end, size_t to) const {
    const Sums& a = sums_[begin];
    const Sums& b = sums_[end];
    const double y = results_[to];
    return b.squares - a.squares - 2 * y * (b.results - a.results) + y * y * (b.counts - a.counts);
  }

  std::vector<float> places_;
  std::vector<double> results_;
  std::vector<Sums> sums_;
};

bool is_answer(const Value& value) {
  return std::ranges::any_of(value.uses(), [](Use use) {
    const Node& user = *use.user;
    if (user.has(trait::moves) || user.op() == Op::resize) return is_answer(user.output());
    return user.op() == Op::yield || user.op() == Op::softmax || user.op() == Op::log_softmax ||
           user.op() == Op::arg_max || user.op() == Op::top_k;
  });
}

}  // namespace

Reading Reading::of(const Value& value) {
  const Node* reader = value.only_user();
  if (reader == nullptr || reader->op() != Op::activation) return {.keeps_peaks = is_answer(value)};
  return {reader->attributes(), is_answer(reader->output())};
}

ValueRange least_error_range(const Histogram& histogram, const Reading& reading, double doubt) {
  const Points points = with_longer_tails(histogram, doubt);
  const std::vector<float>& places = points.places;
  const Errors errors(points, reading.activation,
                      (histogram.extremes.high - histogram.extremes.low) / 512);
  // Each end stays on its side of zero.
  const size_t negatives = std::ranges::lower_bound(places, 0.0F) - places.begin();
  size_t first = 0;
  size_t last = places.size() - 1;
  const auto may_clip = [&](size_t to, size_t peak) {
    return !reading.keeps_peaks || (!reading.activation.empty() && errors.are_alike(to, peak));
  };
  for (int round = 0; round < 3; ++round) {
    for (size_t end = places.size(); end-- > negatives;) {
      if (!may_clip(end, places.size() - 1)) break;
      if (errors.of(first, end) < errors.of(first, last)) last = end;
    }
    for (size_t start = 0; start < negatives && may_clip(start, 0); ++start) {
      if (errors.of(start, last) < errors.of(first, last)) first = start;
    }
  }
  return {std::min(places[first], 0.0F), std::max(places[last], 0.0F)};
}

}  // namespace pith::calibrate

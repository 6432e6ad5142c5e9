#include "converter/weights/range_search.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "converter/weights/half_floats.h"

namespace pith {
namespace {

using Lanes = float __attribute__((vector_size(16)));
constexpr size_t lanes = 4;

Lanes splat(float value) { return Lanes{} + value; }
Lanes smaller(Lanes a, Lanes b) { return a < b ? a : b; }
Lanes larger(Lanes a, Lanes b) { return a > b ? a : b; }
double total(Lanes x) { return (x[0] + x[1]) + (x[2] + x[3]); }

/// Shows the values four at a time, with their index. `filler` follows the last.
void for_each_lanes(std::span<const float> values, float filler, auto visit) {
  size_t i = 0;
  for (Lanes x; i + lanes <= values.size(); i += lanes) {
    std::memcpy(&x, &values[i], sizeof x);
    visit(x, i, lanes);
  }
  if (i == values.size()) return;
  Lanes rest = splat(filler);
  std::memcpy(&rest, &values[i], (values.size() - i) * sizeof(float));
  visit(rest, i, values.size() - i);
}

/// Measures weights in quantization steps.
class Ruler {
 public:
  Ruler(QuantizationParameters parameters, const Levels& levels)
      : offset_(parameters.offset),
        inverse_(std::isnormal(parameters.scale) ? 1 / parameters.scale : 0),
        lowest_(splat(static_cast<float>(levels.lowest))),
        highest_(splat(static_cast<float>(levels.highest))) {}

  Lanes position(Lanes weights) const { return (weights - offset_) * inverse_; }
  Lanes nearest(Lanes position) const {
    constexpr float without_fraction = 0x1.8p23F;
    return smaller(larger(position, lowest_), highest_) + without_fraction - without_fraction;
  }

 private:
  float offset_;
  float inverse_;
  Lanes lowest_;
  Lanes highest_;
};

struct Fit {
  QuantizationParameters parameters;
  double squared_error = std::numeric_limits<double>::infinity();
  double mean_integer = 0;
};

/// Fits the parameters by least squares to the integers that `trial` gives.
Fit fit(std::span<const float> weights, QuantizationParameters trial, const Levels& levels) {
  // The sums are of the integers q and the remainders r, which stay small and so stay precise.
  Lanes sum_q{};
  Lanes sum_r{};
  Lanes sum_qq{};
  Lanes sum_qr{};
  Lanes sum_rr{};
  const Ruler ruler(trial, levels);
  for_each_lanes(weights, trial.offset, [&](Lanes x, size_t, size_t) {
    const Lanes position = ruler.position(x);
    const Lanes q = ruler.nearest(position);
    const Lanes r = position - q;
    sum_q += q;
    sum_r += r;
    sum_qq += q * q;
    sum_qr += q * r;
    sum_rr += r * r;
  });
  const double share = levels.symmetric ? 0 : 1 / static_cast<double>(weights.size());
  const double mean_q = total(sum_q) * share;
  const double mean_r = total(sum_r) * share;
  const double variance = total(sum_qq) - total(sum_q) * mean_q;
  const double covariance = total(sum_qr) - total(sum_q) * mean_r;
  const double slope = variance > 0 ? covariance / variance : 0;
  const double step = trial.scale;
  return {{static_cast<float>(step * (1 + slope)),
           static_cast<float>(trial.offset + step * (mean_r - slope * mean_q))},
          step * step * (total(sum_rr) - total(sum_r) * mean_r - slope * covariance),
          mean_q};
}

std::pair<float, float> extremes(std::span<const float> weights) {
  Lanes low = splat(weights[0]);
  Lanes high = low;
  for_each_lanes(weights, weights[0], [&](Lanes x, size_t, size_t) {
    low = smaller(x, low);
    high = larger(x, high);
  });
  return {std::min({low[0], low[1], low[2], low[3]}),
          std::max({high[0], high[1], high[2], high[3]})};
}

}  // namespace

QuantizationParameters search_range(std::span<const float> weights, const Levels& levels) {
  const auto [least, greatest] = extremes(weights);
  const float high = levels.symmetric ? std::max(-least, greatest) : greatest;
  const float low = levels.symmetric ? -high : least;
  const auto steps =
      static_cast<float>(levels.symmetric ? 2 * levels.highest : levels.highest - levels.lowest);
  // Cutting an end by about this much costs its extreme what the finer steps save all the others.
  const float cut = std::clamp(static_cast<float>(weights.size()) / (12 * steps), 0.25F, 1.0F) *
                    (high - low) / steps;
  const int cuts = steps < 16 ? 3 : 2;

  Fit best;
  const auto consider = [&](QuantizationParameters trial) {
    const Fit fitted = fit(weights, trial, levels);
    if (fitted.squared_error < best.squared_error) best = fitted;
  };
  for (int i = 0; i < cuts * cuts; ++i) {
    const int at_bottom = i / cuts;
    const float bottom = low + cut * static_cast<float>(at_bottom);
    const float scale = (high - cut * static_cast<float>(i % cuts) - bottom) / steps;
    consider({scale, levels.symmetric ? 0 : bottom - scale * static_cast<float>(levels.lowest)});
  }
  consider(best.parameters);
  if (!levels.half_parameters) return best.parameters;

  // The offset makes up for the rounded scale, so that the errors still cancel.
  const float scale = rounded_to_f16(best.parameters.scale);
  const auto shift = static_cast<float>((best.parameters.scale - scale) * best.mean_integer);
  return {scale, rounded_to_f16(best.parameters.offset + shift)};
}

void round_to_levels(std::span<const float> weights, QuantizationParameters parameters,
                     const Levels& levels, float* integers) {
  const Ruler ruler(parameters, levels);
  for_each_lanes(weights, 0, [&](Lanes x, size_t index, size_t count) {
    const Lanes q = ruler.nearest(ruler.position(x));
    std::memcpy(integers + index, &q, count * sizeof(float));
  });
}

}  // namespace pith

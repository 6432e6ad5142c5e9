#include "converter/weights/range_search.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "converter/weights/half_floats.h"

namespace pith {
namespace {

using Lanes = float __attribute__((vector_size(16)));
using Indices = int32_t __attribute__((vector_size(16)));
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

/// Returns the importance of `count` weights from an index on, and 0 in any further lanes.
Lanes importance_at(std::span<const float> importance, size_t index, size_t count) {
  Lanes factors{};
  std::memcpy(&factors, &importance[index], count * sizeof(float));
  return factors;
}

/// The table's nearest level changes only at multiples of 1/2, so this has it for each of those.
constexpr auto nearest_in_table = [] {
  std::array<float, 2 * (table_levels.back() - table_levels.front()) + 1> nearest{};
  size_t level = 0;
  for (int i = 0; i < std::ssize(nearest); ++i) {
    const int doubled = i + 2 * table_levels.front();
    if (level + 1 < table_levels.size() && doubled >= table_levels[level] + table_levels[level + 1])
      ++level;
    nearest[i] = table_levels[level];
  }
  return nearest;
}();

/// Measures weights in quantization steps.
class Ruler {
 public:
  Ruler(QuantizationParameters parameters, const Levels& levels)
      : offset_(parameters.offset),
        inverse_(std::isnormal(parameters.scale) ? 1 / parameters.scale : 0),
        lowest_(splat(static_cast<float>(levels.lowest))),
        highest_(splat(static_cast<float>(levels.highest))),
        is_table_(levels.is_table) {}

  Lanes position(Lanes weights) const { return (weights - offset_) * inverse_; }
  Lanes nearest(Lanes position) const {
    constexpr float without_fraction = 0x1.8p23F;
    const Lanes within = smaller(larger(position, lowest_), highest_);
    if (!is_table_) return within + without_fraction - without_fraction;
    const auto at = __builtin_convertvector(2 * (within - lowest_), Indices);
    return Lanes{nearest_in_table[at[0]], nearest_in_table[at[1]], nearest_in_table[at[2]],
                 nearest_in_table[at[3]]};
  }

 private:
  float offset_;
  float inverse_;
  Lanes lowest_;
  Lanes highest_;
  bool is_table_;
};

struct Fit {
  QuantizationParameters parameters;
  double squared_error = std::numeric_limits<double>::infinity();
  double mean_integer = 0;
};

/// Fits the parameters by least squares to the integers that `trial` gives.
Fit fit(std::span<const float> weights, std::span<const float> importance,
        QuantizationParameters trial, const Levels& levels) {
  // The sums are of the integers q and the remainders r, which stay small and so stay precise.
  Lanes sum_1{};
  Lanes sum_q{};
  Lanes sum_r{};
  Lanes sum_qq{};
  Lanes sum_qr{};
  Lanes sum_rr{};
  const Ruler ruler(trial, levels);
  for_each_lanes(weights, trial.offset, [&](Lanes x, size_t index, size_t count) {
    const Lanes position = ruler.position(x);
    const Lanes q = ruler.nearest(position);
    const Lanes r = position - q;
    Lanes weighed_q = q;
    Lanes weighed_r = r;
    if (!importance.empty()) {
      const Lanes factors = importance_at(importance, index, count);
      sum_1 += factors;
      weighed_q *= factors;
      weighed_r *= factors;
    }
    sum_q += weighed_q;
    sum_r += weighed_r;
    sum_qq += weighed_q * q;
    sum_qr += weighed_q * r;
    sum_rr += weighed_r * r;
  });
  const double all = importance.empty() ? static_cast<double>(weights.size()) : total(sum_1);
  const double share = levels.symmetric ? 0 : 1 / all;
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

/// Returns the weight of the largest magnitude.
float extreme(std::span<const float> weights) {
  const auto [least, greatest] = extremes(weights);
  return greatest > -least ? greatest : least;
}

/// Returns it in squared steps.
double squared_error(std::span<const float> weights, std::span<const float> importance, float scale,
                     const Levels& levels) {
  Lanes sum{};
  const Ruler ruler({scale}, levels);
  for_each_lanes(weights, 0, [&](Lanes x, size_t index, size_t count) {
    const Lanes position = ruler.position(x);
    const Lanes r = position - ruler.nearest(position);
    sum += importance.empty() ? r * r : r * r * importance_at(importance, index, count);
  });
  return total(sum);
}

}  // namespace

int Levels::index_of(float integer) const {
  if (!is_table) return static_cast<int>(integer) - lowest;
  int below = 0;
  for (const int8_t level : table_levels) below += level < static_cast<int>(integer) ? 1 : 0;
  return below;
}

float Levels::at(int index) const {
  if (is_table) return table_levels[std::clamp<int>(index, 0, table_levels.size() - 1)];
  return static_cast<float>(std::clamp(lowest + index, lowest, highest));
}

QuantizationParameters search_range(std::span<const float> weights, const Levels& levels,
                                    std::span<const float> importance) {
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
    const Fit fitted = fit(weights, importance, trial, levels);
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

float search_byte_scales(std::span<const float> row, size_t block, const Levels& levels,
                         std::span<const float> importance,
                         std::span<QuantizationParameters> parameters) {
  constexpr int most_trials = 12;
  // The extreme is tried from one level inside the end to some way beyond it. The longer a block
  // is, the less its extreme counts.
  const float end = -levels.at(0);
  const float inside = -levels.at(1);
  const float beyond = end + (end - inside) * (block <= 128 ? 1.25F : 3.0F);
  const float unit = std::abs(extreme(row)) / inside / INT8_MAX;
  std::ranges::fill(parameters, QuantizationParameters());
  if (!std::isnormal(unit)) return 0;

  for (size_t first = 0; first < row.size(); first += block) {
    const std::span weights = row.subspan(first, std::min(block, row.size() - first));
    const float peak = extreme(weights);
    const float size = std::abs(peak) / unit;
    const int most = std::clamp(static_cast<int>(std::ceil(size / inside)), 1, INT8_MAX);
    const int span = most - std::clamp(static_cast<int>(size / beyond), 1, most);
    const int trials = std::min(span + 1, most_trials);
    double least_error = HUGE_VAL;
    for (int trial = 0; trial < trials; ++trial) {
      const int byte = most - span * trial / std::max(trials - 1, 1);
      const float scale = unit * static_cast<float>(peak > 0 ? -byte : byte);
      const double error =
          byte * byte *
          squared_error(weights, importance.subspan(importance.empty() ? 0 : first), scale, levels);
      if (error >= least_error) continue;
      least_error = error;
      parameters[first / block].scale = scale;
    }
  }
  return unit;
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

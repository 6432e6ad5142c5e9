// The cost is the sum of squares of the errors, of their sums over each channel's taps, and of the
// projections of those sums on the directions. The best single move is made for as long as it
// falls.
#include "converter/weights/directed_rounding.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace pith {

void cancel_along(std::span<const float> directions, size_t channels,
                  std::span<const float> weights, QuantizationParameters parameters,
                  const Levels& levels, std::span<float> integers) {
  constexpr int most_moves = 16;
  if (!std::isnormal(parameters.scale)) return;
  std::vector<float> errors(weights.size());
  std::vector<float> sums(channels);
  for (size_t i = 0; i < weights.size(); ++i) {
    errors[i] = integers[i] - (weights[i] - parameters.offset) / parameters.scale;
    sums[i % channels] += errors[i];
  }
  // A move of one step up in a channel adds its curvature and twice its slope to the cost.
  std::vector<float> curvatures(channels, 2);
  for (size_t i = 0; i < directions.size(); ++i) {
    curvatures[i % channels] += directions[i] * directions[i];
  }
  for (int move = 0; move < most_moves; ++move) {
    std::vector<float> slopes = sums;
    for (size_t first = 0; first < directions.size(); first += channels) {
      float projection = 0;
      for (size_t i = 0; i < channels; ++i) projection += directions[first + i] * sums[i];
      for (size_t i = 0; i < channels; ++i) slopes[i] += directions[first + i] * projection;
    }
    size_t best = 0;
    float best_step = 0;
    float best_gain = 0;
    for (size_t tap = 0; tap < weights.size(); tap += channels) {
      for (size_t i = 0; i < channels; ++i) {
        const float slope = slopes[i] + errors[tap + i];
        const float gain = 2 * std::abs(slope) - curvatures[i];
        if (gain <= best_gain) continue;
        const float step = slope > 0 ? -1 : 1;
        const auto moved = static_cast<int>(integers[tap + i] + step);
        if (moved < levels.lowest || moved > levels.highest) continue;
        best = tap + i;
        best_step = step;
        best_gain = gain;
      }
    }
    if (best_step == 0) return;
    integers[best] += best_step;
    errors[best] += best_step;
    sums[best % channels] += best_step;
  }
}

}  // namespace pith

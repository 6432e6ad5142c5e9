#include "tools/calibrate/resting_values.h"

#include <algorithm>
#include <cmath>

namespace pith::calibrate {
namespace {

constexpr int candidates = 48;
constexpr float spacing = 1.0F / 640;

/// Returns the square of a channel's mean rounding error, in steps, less what chance would give.
/// The errors' own squares count a little too.
double squared_bias(const RowExcerpt& rows, size_t channel, float steps_per_unit) {
  double sum = 0;
  double squares = 0;
  for (size_t i = channel; i < rows.elements.size(); i += rows.width) {
    const float steps = rows.elements[i] * steps_per_unit;
    const float error = std::nearbyint(steps) - steps;
    sum += error;
    squares += error * error;
  }
  const auto count = static_cast<double>(rows.elements.size()) / static_cast<double>(rows.width);
  return std::max(sum * sum - 4 * squares, 0.0) / (count * count) + squares / count / 32;
}

}  // namespace

std::vector<float> choose_nudges(std::span<const RoundedRows> tensors, size_t width) {
  std::vector<float> best(width, 1);
  std::vector<double> least(width, HUGE_VAL);
  for (int candidate = 0; candidate < candidates; ++candidate) {
    const float factor = 1 - static_cast<float>(candidate) * spacing;
    std::vector<double> errors(width);
    for (const auto& [rows, parameters, channels, gains] : tensors) {
      const double step = parameters.scale / factor;
      for (size_t i = 0; i < channels.size(); ++i) {
        errors[channels[i]] +=
            gains[i] * step * step * squared_bias(*rows, i, factor / parameters.scale);
      }
    }
    for (size_t channel = 0; channel < width; ++channel) {
      // Among many candidates, one is a little better by chance.
      if (candidate == 0) errors[channel] *= 0.8;
      if (!(errors[channel] < least[channel])) continue;
      least[channel] = errors[channel];
      best[channel] = factor;
    }
  }
  return best;
}

}  // namespace pith::calibrate

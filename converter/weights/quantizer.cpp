#include "converter/weights/quantizer.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "converter/weights/directed_rounding.h"
#include "converter/weights/half_floats.h"

namespace pith {
namespace {

using enum ElementType;

/// How many elements are read at a time.
constexpr int64_t piece_elements = int64_t{1} << 16;

Constant in_halves(const Constant& matrix) {
  return Constant::derived(f32, matrix.shape(), [matrix](int64_t first, int64_t count, void* out) {
    matrix.read(first, count, out);
    for (float& value : std::span(static_cast<float*>(out), count)) value = rounded_to_f16(value);
  });
}

/// Where one input channel's taps see values with a correlation of 1/2, the output's error is the
/// sum of their squared errors plus the square of their sum. This rounds taps the other way for as
/// long as that falls. A channel's taps are `channels` apart.
void cancel_over_taps(const Ranges& ranges, int64_t row, int64_t channel, int64_t channels,
                      std::span<const float> weights, std::span<float> integers) {
  const std::span parameters = ranges.of_row(row);
  const auto error_at = [&](int64_t i) {
    const auto [scale, offset] = parameters[i / ranges.length];
    return scale * integers[i] + offset - weights[i];
  };
  // The moves are bounded, since a long window is no longer one correlated patch.
  for (int moves = 0; moves < 4; ++moves) {
    float sum = 0;
    for (int64_t i = channel; i < ranges.columns; i += channels) sum += error_at(i);
    float* best = nullptr;
    float best_integer = 0;
    float best_gain = 0;
    for (int64_t i = channel; i < ranges.columns; i += channels) {
      const float scale = parameters[i / ranges.length].scale;
      const int direction = (sum > 0) == (scale > 0) ? -1 : 1;
      const float moved = ranges.levels.at(ranges.levels.index_of(integers[i]) + direction);
      const float change = (moved - integers[i]) * scale;
      const float gain = -change * (error_at(i) + sum + change);
      if (gain <= best_gain) continue;
      best = &integers[i];
      best_integer = moved;
      best_gain = gain;
    }
    if (best == nullptr) return;
    *best = best_integer;
  }
}

Constant in_integers(const Constant& matrix, const Quantizer& settings, Ranges ranges) {
  for_each_row(matrix, {0, ranges.rows}, [&](int64_t row, std::span<const float> weights) {
    ranges.search(row, weights, {}, settings.least_scales);
  });
  const int64_t channels = settings.has_window ? matrix.shape().back() : ranges.columns;
  const auto cancel = [channels, directions = settings.directions](const Ranges& all, int64_t row,
                                                                   std::span<const float> weights,
                                                                   std::span<float> integers) {
    for (int64_t channel = 0; channels < all.columns && channel < channels; ++channel) {
      cancel_over_taps(all, row, channel, channels, weights, integers);
    }
    if (directions.empty()) return;
    cancel_along(directions, channels, weights, all.of_row(row).front(), all.levels, integers);
  };
  return quantized(matrix, std::move(ranges), cancel);
}

bool can_be_scaled(float largest) {
  return largest == 0 || (0x1p-100F < largest && largest < 0x1p100F);
}

}  // namespace

float largest_magnitude(const Constant& matrix) {
  const Constant values = matrix.in_any_order();
  int32_t largest = 0;
  std::vector<int32_t> bits;
  for (int64_t first = 0; first < matrix.count(); first += piece_elements) {
    bits.resize(std::min(piece_elements, matrix.count() - first));
    values.read(first, std::ssize(bits), bits.data());
    for (const int32_t each : bits) largest = std::max(largest, each & INT32_MAX);
  }
  return std::bit_cast<float>(largest);
}

std::optional<Ranges> Quantizer::ranges_for(const Constant& matrix) const {
  if (!precision.is_integer()) return std::nullopt;
  const float largest = largest_magnitude(matrix);
  if (!can_be_scaled(largest)) return std::nullopt;
  return Ranges(matrix.shape(), precision, symmetric, largest);
}

Quantizer::Result Quantizer::operator()(const Constant& matrix) const {
  if (precision == precisions::f32) return {matrix, precision};
  const float largest = largest_magnitude(matrix);
  const auto kept = [&](std::string_view why) {
    return Result{matrix, precisions::f32,
                  fmt::format("its largest value, {:g}, {}", largest, why)};
  };
  if (precision.is_integer()) {
    if (!can_be_scaled(largest)) return kept("is beyond what integers can be scaled to");
    return {in_integers(matrix, *this, {matrix.shape(), precision, symmetric, largest}), precision};
  }
  if (!(largest <= largest_f16)) return kept("does not fit float16");
  if (is_too_small_for_f16(largest)) return kept("is too small for float16");
  return {in_halves(matrix), precision};
}

}  // namespace pith

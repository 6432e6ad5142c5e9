// Finds the evenly spaced levels that a group of weights is rounded to.
//
// The group's extremes are rarely the best ends. A few narrower ranges are tried, each is fitted by
// least squares to the integers that it gives, and the one with the least squared error wins. Sums
// have a fixed order, so the result is the same on every processor.
#pragma once

#include <span>

namespace pith {

/// The integers that a weight may become, and how they are scaled.
struct Levels {
  int lowest;
  int highest;
  /// Whether the integer 0 must stand for 0.
  bool symmetric;
  /// Whether the scale and the offset must be float16 values.
  bool half_parameters;
};

/// The integer q stands for `scale * q + offset`.
struct QuantizationParameters {
  float scale = 0;
  float offset = 0;
};

/// The weights must be finite, and there must be at least one.
QuantizationParameters search_range(std::span<const float> weights, const Levels& levels);

/// Writes the integer that comes nearest to each weight.
void round_to_levels(std::span<const float> weights, QuantizationParameters parameters,
                     const Levels& levels, float* integers);

}  // namespace pith

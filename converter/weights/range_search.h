// Finds the levels that a group of weights is rounded to.
//
// The group's extremes are rarely the best ends. A few narrower ranges are tried, each is fitted by
// least squares to the integers that it gives, and the one with the least squared error wins. Sums
// have a fixed order, so the result is the same on every processor.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace pith {

/// The levels of lut4. They are where Lloyd's iteration settles for blocks of 64 weights from
/// Student's distribution with 12 degrees of freedom, with one level held at 0, where each block
/// has the best scale that puts its extreme on the negative side.
inline constexpr std::array<int8_t, 16> table_levels = {-64, -49, -37, -28, -21, -15, -10, -5,
                                                        0,   5,   10,  16,  22,  29,  38,  50};

/// The integers that a weight may become, and how they are scaled.
struct Levels {
  /// Returns how many levels lie below one of these integers.
  int index_of(float integer) const;
  /// Takes any index, and returns the nearest level's integer.
  float at(int index) const;

  int lowest;
  int highest;
  /// Whether the integer 0 must stand for 0.
  bool symmetric;
  /// Whether the scale and the offset must be float16 values.
  bool half_parameters = false;
  /// Whether they are only the `table_levels`.
  bool is_table = false;
};

/// The integer q stands for `scale * q + offset`.
struct QuantizationParameters {
  float scale = 0;
  float offset = 0;
};

// The weights must be finite, and there must be at least one. `importance` is empty, or has a
// positive factor for each weight's squared error.

QuantizationParameters search_range(std::span<const float> weights, const Levels& levels,
                                    std::span<const float> importance = {});

/// Gives each block of a row a scale that is a signed byte times the unit, which it returns. The
/// levels must be symmetric. A scale's sign puts the block's extreme on their longer, negative
/// side.
float search_byte_scales(std::span<const float> row, size_t block, const Levels& levels,
                         std::span<const float> importance,
                         std::span<QuantizationParameters> parameters);

/// Writes the integer that comes nearest to each weight.
void round_to_levels(std::span<const float> weights, QuantizationParameters parameters,
                     const Levels& levels, float* integers);

}  // namespace pith

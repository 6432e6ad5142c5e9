// The 256 real numbers that a tensor of bytes can stand for.
#pragma once

#include <optional>
#include <span>

#include "optimizer/ir/constant.h"

namespace pith {

/// A signed byte q stands for `scale * (q - zero_point)`. A tensor of u8 holds q + 128, so the
/// same floats have the same grid in either type.
struct Grid {
  /// Takes the zero point as a tensor of i8 or u8 has it.
  static Grid of(ElementType bytes, double scale, int64_t zero_point);
  /// Returns the finest grid that spans a constant and 0, with a step of at least `least_step`. It
  /// holds every element, if one with that span can. The elements must be finite.
  static std::optional<Grid> around(const Constant& constant, double least_step = 0);

  bool operator==(const Grid&) const = default;

  /// Returns the zero point as a tensor of i8 or u8 has it.
  int zero_point_in(ElementType bytes) const;
  double value(int byte) const { return double{scale} * (byte - zero_point); }
  /// Returns the largest magnitude on the grid.
  double reach() const;
  /// Rounds and saturates as `quantize` does.
  int byte(float value) const;
  /// Returns the most by which `byte` changes an element of the constant.
  double error(const Constant& constant) const;
  bool holds(const Constant& constant) const;

  Constant quantized(const Constant& floats, ElementType bytes) const;
  Constant dequantized(const Constant& bytes) const;

  float scale = 1;
  int zero_point = 0;
};

inline bool is_byte(ElementType element) {
  return element == ElementType::i8 || element == ElementType::u8;
}

/// Returns what is added to a signed byte to store it in a tensor of i8 or u8.
inline int offset_of(ElementType bytes) { return bytes == ElementType::u8 ? 128 : 0; }

/// Divides `span` into the most steps, up to `most`, of which each value is a whole number.
std::optional<float> common_step(std::span<const float> values, double span, int most);

}  // namespace pith

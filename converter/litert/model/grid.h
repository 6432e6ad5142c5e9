// The 256 real numbers that a tensor of bytes can stand for.
#pragma once

#include <optional>

#include "converter/litert/model/model.h"

namespace pith::litert {

/// It is told in signed bytes, whether or not the tensor that holds them is signed.
struct Grid {
  /// Takes the zero point as a tensor of i8 or u8 has it.
  static Grid of(ElementType bytes, double scale, int64_t zero_point);
  /// Takes a tensor's first scale. Without one, its bytes stand for themselves.
  static Grid of(const Tensor& bytes);
  /// Returns the finest grid that spans a constant and 0, with a step of at least `least_step`. It
  /// holds every element, if one with that span can. The elements must be finite.
  static std::optional<Grid> around(const Constant& constant, double least_step = 0);

  bool operator==(const Grid&) const = default;

  double value(int byte) const { return double{scale} * (byte - zero_point); }
  /// Returns the largest magnitude on the grid.
  double reach() const;
  /// Rounds and saturates as `quantize` does.
  int byte(float value) const;
  /// Returns the most by which `byte` changes an element of the constant.
  double error(const Constant& constant) const;
  bool holds(const Constant& constant) const;
  /// Returns the parameters for a tensor of i8 or u8.
  Scales scales(ElementType bytes) const;

  float scale;
  int zero_point;
};

/// Returns what is added to a signed byte to store it in a tensor of i8 or u8.
int offset_of(ElementType bytes);

/// Divides `span` into the most steps, up to `most`, of which each value is a whole number.
std::optional<float> common_step(std::span<const float> values, double span, int most);

/// The only grids on which LiteRT's kernels give the results of LOGISTIC and SOFTMAX, and of TANH.
inline constexpr Grid unit_grid = {1.0F / 256, -128};
inline constexpr Grid tanh_grid = {1.0F / 128, 0};

/// Whether a result that is rounded to `first` on its way to `last` stays within a step of that.
inline bool is_fine_enough(Grid first, Grid last) { return first.scale <= 2 * last.scale; }

}  // namespace pith::litert

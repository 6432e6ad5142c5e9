// What a float32 constant remembers of the small integers that it stands for.
//
// A quantized weight is an ordinary constant to every rule, so it is transposed, scaled and fused
// like any other. The writers look behind it, and store the integers.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "optimizer/ir/constant.h"

namespace pith {

/// An element is `scale * (integer - zero point)`, or `scale * integer + minimum`.
struct Quantization {
  /// Reads the operands as `dequantize` does. Returns nothing for integers of over 8 bits.
  static std::optional<Quantization> of_operands(const Constant& x, const Constant& scale,
                                                 const Constant* zero_point, int64_t axis,
                                                 int64_t block);

  /// Returns the row-major index among the parameters of those for the element at `index`.
  int64_t parameter_of(int64_t index) const;
  /// This is the `Constant::Recipe` for the values.
  void read(int64_t first, int64_t count, float* values) const;

  Quantization transposed(std::span<const int64_t> permutation) const;
  /// Returns nothing if that splits or merges an axis along which the parameters vary.
  std::optional<Quantization> reshaped(const Shape& shape) const;
  /// Multiplies each entry of axis 0 by its own factor.
  Quantization scaled_rows(std::span<const float> factors) const;

  /// They have 8 bits or fewer, and there is at least one.
  Constant integers;
  /// How many consecutive entries of each axis share their parameters.
  Shape block;
  /// There is one float32 for each block.
  Constant scales;
  /// At most one of these two is present. They are shaped as the scales are, and typed as the
  /// integers and as the scales. Minimums go only with u2, u4 and i8.
  std::optional<Constant> zero_points = {};
  std::optional<Constant> minimums = {};
};

/// Whether these are weights that the integer kernels take.
bool has_bytes_per_channel(const Constant& weights);

}  // namespace pith

// What a float32 constant remembers of the small integers that it stands for.
//
// A quantized weight is an ordinary constant to every rule, so it is transposed, scaled and fused
// like any other. The writers look behind it, and store the integers.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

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
  /// There is one float32 for each block. They may themselves be quantized, to i8 with one scale
  /// for each row, and are then stored so.
  Constant scales;
  /// At most one of these two is present. They are shaped as the scales are, and typed as the
  /// integers and as the scales. Minimums go only with u2, u4 and i8.
  std::optional<Constant> zero_points = {};
  std::optional<Constant> minimums = {};

  // These two say how few bits hold integers of i8 that have neither of those.

  /// With 5 the integers are from -16 to 15, and with 6 from -32 to 31. 4 goes with `levels`.
  int bits = 8;
  /// The 16 values that the integers take, in ascending order and from -64 to 64.
  std::vector<int8_t> levels = {};

  /// Whether the source lets products with these weights round their inputs to 8 bits.
  bool allows_byte_inputs = false;
};

/// Whether these are weights that the int8 GEMM takes.
bool has_bytes_per_channel(const Constant& weights);
/// Whether they are other integers, which blockwise_dense multiplies as such.
bool has_integer_blocks(const Constant& weights);

}  // namespace pith

// How a matrix's rows are cut into blocks, and the range of each: all that decides which values a
// weight may take.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "converter/weights/precision.h"
#include "converter/weights/range_search.h"
#include "optimizer/ir/constant.h"
#include "runtime_stub/kernels/work.h"

namespace pith {

using runtime::Interval;

/// Returns what the length of a block must be a multiple of, unless it is a whole row.
int64_t block_grain(Precision precision);

struct Ranges {
  /// Leaves all ranges empty. `largest` is the matrix's largest magnitude, and `symmetric` is as
  /// for a `Quantizer`.
  Ranges(const Shape& shape, Precision precision, bool symmetric, float largest);

  /// Finds a row's ranges. `importance` is as for `search_range`, and `least_scales` as for a
  /// `Quantizer`.
  void search(int64_t row, std::span<const float> weights, std::span<const float> importance,
              std::span<const float> least_scales);
  /// Writes the integer that comes nearest to each weight of a row.
  void round(int64_t row, std::span<const float> weights, std::span<float> integers) const;

  std::span<const QuantizationParameters> of_row(int64_t row) const {
    return std::span(parameters).subspan(row * blocks, blocks);
  }
  /// Returns a block's scale in its row's unit.
  int8_t byte_scale(int64_t index) const;

  Precision precision;
  Levels levels;
  /// A block's extent along each axis, and how many columns that makes.
  Shape block;
  int64_t length;
  int64_t rows;
  int64_t columns;
  /// How many blocks a row has. Its last may be short.
  int64_t blocks;
  std::vector<QuantizationParameters> parameters;
  /// It is empty for an affine coding. Otherwise each scale is a byte times its row's entry.
  std::vector<float> units;
};

/// May change some of a row's nearest integers.
using Adjustment = std::function<void(const Ranges& ranges, int64_t row,
                                      std::span<const float> weights, std::span<float> integers)>;

/// Returns the values that the device will compute with. Their integers are worked out from the
/// matrix whenever they are read.
Constant quantized(const Constant& matrix, Ranges ranges, Adjustment adjust);

/// Reads some rows in pieces of bounded size.
void for_each_row(const Constant& matrix, Interval rows,
                  FunctionRef<void(int64_t row, std::span<const float> weights)> visit);

}  // namespace pith

// A product's weights as the integer kernels want them, and ways to move them about.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "optimizer/ir/graph.h"

namespace pith::bytes {

/// Signed bytes with a scale and a zero point for each output channel, and the bias.
struct Filters {
  using ColumnMap = FunctionRef<std::optional<int64_t>(int64_t row, int64_t column)>;

  /// Returns nothing unless the weights have 8 bits per channel and the bias is a constant.
  static std::optional<Filters> of(const Node& product);

  int64_t rows() const { return shape[0]; }
  int64_t columns() const { return std::ssize(bytes) / rows(); }
  std::span<const int64_t> window() const { return shape.range(1, shape.size() - 1); }

  /// Returns filters of another shape, whose rows are these over and over. `column_of` says where
  /// each weight is in its old row, or that it is zero.
  Filters rearranged(const Shape& other, ColumnMap column_of) const;
  /// Returns filters without zero points, each row of which is two terms that add up to the old
  /// one, or only that. A weight of 255 has no such terms, so a row that could have one is negated.
  Filters as_terms() const;
  /// Rounds a row's weights again, to a larger scale.
  void coarsen(int64_t row, float scale);

  Constant weights() const;

  Shape shape;
  std::vector<int8_t> bytes;
  std::vector<float> scales = {};
  std::vector<int8_t> zeros = {};
  std::vector<double> bias = {};
};

}  // namespace pith::bytes

// Float constants as the integers that LiteRT's kernels read.
#pragma once

#include <optional>

#include "converter/litert/model/grid.h"

namespace pith::litert {

/// Returns the signed bytes behind a float constant, if they have one scale, or one for each entry
/// of an axis and no zero points.
std::optional<Tensor> stored_bytes(const Tensor& floats);

/// Returns the bytes behind a product's weights, if they are symmetric, with a scale for each
/// output channel.
std::optional<Tensor> symmetric_weights(const Operator& product, const Subgraph& graph);

/// Rounds a float constant to a tensor of i8 or u8.
Tensor rounded(const Tensor& floats, Grid grid, ElementType bytes);

struct IntegerParameters {
  Tensor weights;
  /// It counts in units of the operand's scale times the weights'.
  std::optional<Tensor> bias;
};

/// Returns a product's parameters for its kernel on i8 or u8, if its weights stand for such bytes.
/// Those on i8 are symmetric, by channel. Those on u8 have one scale, and any zero point.
std::optional<IntegerParameters> integer_parameters(const Operator& product, const Subgraph& graph,
                                                    Grid operand, ElementType bytes);

/// Returns the position of a product's bias among its operands.
size_t bias_operand(const Operator& product);

}  // namespace pith::litert

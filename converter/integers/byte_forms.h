// Which nodes can work on bytes, and what they then demand of their tensors.
#pragma once

#include <optional>
#include <vector>

#include "converter/integers/tensor_names.h"
#include "optimizer/ir/grid.h"
#include "schema/choices.h"

namespace pith {

/// Returns the finest grid that covers a range and zero, and holds zero exactly.
Grid grid_covering(ValueRange range);

/// Whether it is a dense layer or a convolution whose weights and bias are float32 constants.
bool is_layer_product(const Node& node);

/// `is_whole` admits the nodes that only an integer graph has reason to run on bytes.
bool has_byte_form(const Node& node, bool is_whole);

/// Returns the positions of the computed operands that a node in its byte form takes as bytes.
std::vector<size_t> byte_operands(const Node& node);

/// Whether a node's byte form has the same parameters on all sides.
bool keeps_parameters(const Node& node);

/// Returns the parameters that the integer operators of NPUs prescribe for a node's result.
std::optional<Grid> prescribed_parameters(const Node& node);

Activation activation_of(const Node& node);

/// Whether the activation only bounds the result, as a requantization does anyway.
bool only_bounds(Activation function);

/// Whether a product can requantize its result only once its epilogue is split off.
bool has_later_stages(const Node& product);

/// Makes a product's residual and activation nodes of their own, and names the tensors between.
/// Returns the nodes that take its place, in order.
std::vector<Node*> split_epilogue(Node& product, TensorNames& names);

}  // namespace pith

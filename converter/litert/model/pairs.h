// The `quantize` and `dequantize` nodes whose scales LiteRT keeps with a tensor of bytes, and the
// floats that lie between them.
#pragma once

#include <optional>

#include "converter/litert/model/grid.h"
#include "optimizer/ir/byte_runs.h"

namespace pith::litert {

/// Whether following each node's first variable operand leads back to bytes.
bool is_computed_from_bytes(const Value& floats);

/// Returns the grid that a tensor of bytes carries in the file. QUANTIZE and DEQUANTIZE serve only
/// such tensors. The bytes come from a `quantize` or from the app, and all who read them agree.
std::optional<Grid> carried_grid(const Value& bytes);

/// Whether the node is a relu or a clamp.
bool is_clamp(const Node& node);

/// Returns the grid of the `dequantize` that gives these floats, perhaps then rearranged.
std::optional<Grid> source_grid(const Value& floats);

/// Returns the one grid to which all readers round these floats, perhaps after nodes that `passes`.
/// By default those are the nodes that give the same bytes if their operand is rounded first.
std::optional<Grid> target_grid(const Value& floats, FunctionRef<bool(const Node&)> passes);
std::optional<Grid> target_grid(const Value& floats);

/// Whether the node's first operand comes from bytes, and its result goes to bytes.
bool is_between_grids(const Node& node);

}  // namespace pith::litert

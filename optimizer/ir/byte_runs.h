// What back ends ask about the float nodes between a `dequantize` and a `quantize`.
#pragma once

#include <optional>
#include <vector>

#include "optimizer/ir/builder.h"
#include "optimizer/ir/grid.h"

namespace pith {

/// Returns the grid of a `quantize` or `dequantize` between float32 and bytes, if it has one
/// constant, normal scale and zero point. Returns nothing for any other node.
std::optional<Grid> grid_of(const Node& node);

/// Does the same for any node that turns its first operand's bytes into floats, or the reverse, by
/// the scale at `position` and the zero point after that.
std::optional<Grid> grid_at(const Node& node, size_t position);

Value& emit_quantize(Builder& builder, Value& floats, Grid grid, ElementType bytes);
Value& emit_dequantize(Builder& builder, Value& bytes, Grid grid);

/// Whether the node's result is made of its first operand's elements, whatever their type.
bool rearranges(const Node& node);

/// Applies a node's operator to another first operand.
Value& emit_on(Builder& builder, const Node& node, Value& first);

/// A pointwise function of one tensor that has only 256 values.
struct Tabulation {
  /// Gives those values for a tensor that can be the argument, and nothing for any other.
  using Domain = FunctionRef<std::optional<Constant>(const Value&)>;

  /// Returns nothing unless the node's result is such a function, with scalar constants alone.
  static std::optional<Tabulation> of(const Node& node, Domain domain);

  Value* argument;
  /// The results, in the order of the domain.
  Constant table;
};

/// Whether the node adds, subtracts or multiplies a float32 constant, or divides by one.
bool is_affine(const Node& node);

/// Returns the constant of such a node.
const Constant& affine_constant(const Node& node);

/// A run of such nodes, as `slope * source + offset` for each entry of one axis.
struct AffineRun {
  /// Returns nothing unless the constants are finite, vary along one axis at most, and leave the
  /// source's shape as it is.
  static std::optional<AffineRun> ending_in(const Node& last);

  Value* source;
  /// They are in the order in which they apply.
  std::vector<const Node*> nodes = {};
  /// It counts from the end, and is absent if all constants are single numbers.
  std::optional<int64_t> axis = {};
  std::vector<double> slopes = {1};
  std::vector<double> offsets = {0};
};

}  // namespace pith

// Questions about the graph that importers, rules and writers share.
#pragma once

#include <optional>
#include <vector>

#include "optimizer/ir/graph.h"

namespace pith {

/// Returns what is known of the elements of a small integer or boolean tensor, constant or not.
std::optional<std::vector<Size>> contents_of(const Value& value);

/// Returns the elements of an integer or boolean constant, and nothing for any other value or null.
std::optional<std::vector<int64_t>> constant_integers(const Value* value);

/// Returns the axes that a constant operand names, counted from the front, if all are within rank.
std::optional<std::vector<int64_t>> constant_axes(const Value* axes, size_t rank);

/// Returns the scalar whose bits every element has, seen through views and expansions. An empty
/// constant has none.
std::optional<Constant> splat_of(const Value& value);

/// Whether every element is exactly `number`. 0 matches either zero.
bool is_splat(const Value& value, double number);

/// Whether broadcasting `other` against `value` surely leaves `value`'s shape as it is.
bool is_shape_neutral(const Value& other, const Value& value);

/// Returns `count` consecutive integers.
std::vector<int64_t> consecutive(int64_t first, int64_t count);
/// Returns the permutation that takes one axis to another place, and keeps the others in order.
std::vector<int64_t> moving_axis(int64_t rank, int64_t from, int64_t to);
/// Returns the permutation that a transpose with these attributes applies at this rank.
std::vector<int64_t> full_permutation(const Attributes& attributes, size_t rank);

/// Returns the permutation of a transpose, if its rank is known.
std::optional<std::vector<int64_t>> permutation_of(const Node& transpose);

/// Whether every operand and result is a tensor of known rank.
bool is_ranked(const Node& node);

/// Whether the value is null, or a tensor whose sizes are all numbers.
bool is_fixed_or_absent(const Value* value);

/// Whether that holds for every operand and result.
bool has_fixed_shapes(const Node& node);

/// Whether the operands from `first` on are all constants or absent.
bool has_constant_operands(const Node& node, size_t first);

/// Returns the attribute `axis`, counted from the front of the first operand.
int64_t axis_of(const Node& node);

/// Whether the node may be merged, copied or moved: neither it nor any node within it is impure.
bool is_pure(const Node& node);

/// Whether the node can go: it is pure, and nothing reads its results.
bool is_dead(const Node& node);

/// Whether `node` could have `value` as an operand.
bool is_visible(const Value& value, const Node& node);

/// Returns the values, other than constants, that a region reads at any depth and does not define,
/// in order of first use.
Values captures(const Region& region);

}  // namespace pith

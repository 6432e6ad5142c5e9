// What the families of importers share: a node's operands as terms of a formula, and their checks.
#pragma once

#include <optional>
#include <string_view>

#include "converter/onnx/node_import.h"
#include "optimizer/ir/formula.h"

namespace pith {

inline Formula input_term(NodeImport& node, size_t index) {
  return {node.builder(), node.input(index)};
}

inline std::optional<Formula> optional_term(NodeImport& node, size_t index) {
  if (node.optional_input(index) == nullptr) return std::nullopt;
  return input_term(node, index);
}

/// Returns x as it is if it is a float, and else as float64.
inline Formula as_real(const Formula& x) {
  return is_real(x.element()) ? x : x.cast(ElementType::f64);
}

/// Returns the product of a vector of sizes, as a vector of one element.
inline Formula product_of(const Formula& sizes) { return sizes.reduce(Op::reduce_prod, {0}, true); }

template <class T>
Constant vector_of(const std::vector<T>& values) {
  return Constant::of({std::ssize(values)}, values);
}

inline bool is_optional(const Value& value) { return is_optional(value.type.container); }

/// Imports a function of the first operand that is computed in float32, unless it is float64.
template <Formula (*function)(NodeImport& node, const Formula& x)>
void import_widened(NodeImport& node) {
  const Formula x = input_term(node, 0);
  node.set_output(function(node, widened(x)).cast(x.element()));
}

/// Imports an operator without attributes whose operands are the primitive's.
void import_as(NodeImport& node, Op op);

template <Op op>
void import_as(NodeImport& node) {
  import_as(node, op);
}

/// Returns every operand, with null for those that are omitted.
Values all_inputs(NodeImport& node);

/// Returns a binary operator's second operand, lined up for today's broadcasting. Before opset 7,
/// the attribute `axis` said where in the first operand's shape it lay.
Value& second_input(NodeImport& node);

template <Op op>
void import_binary(NodeImport& node) {
  node.set_output(node.builder().emit(op, {node.input(0), second_input(node)}));
}

/// Reads a list that was an attribute until it became an operand. Returns null if it is neither.
Value* list_input(NodeImport& node, size_t index, std::string_view attribute);

/// Whether such a list may prove to be empty when the model runs.
bool may_be_empty(const Value& list);

/// Throws a `TypeError` if the value is known to have another rank. `role` names it.
void expect_rank(const Value& value, size_t rank, std::string_view role);

/// Throws a `TypeError` if the value is known to lack this axis.
void expect_axis(const Value& value, int64_t axis);

}  // namespace pith

// Ways of reading operands that several families of importers share.
#pragma once

#include <string_view>

#include "converter/onnx/node_import.h"

namespace pith {

/// For an operator without attributes whose operands are the primitive's.
void import_as(NodeImport& node, Op op);

template <Op op>
void import_as(NodeImport& node) {
  import_as(node, op);
}

/// Every operand, with null for those that are omitted.
Values all_inputs(NodeImport& node);

/// The second operand of a binary operator, lined up for today's broadcasting. Before opset 7, the
/// attribute `axis` said where in the first operand's shape it lay.
Value& second_input(NodeImport& node);

template <Op op>
void import_binary(NodeImport& node) {
  node.set_output(node.builder().emit(op, {node.input(0), second_input(node)}));
}

/// A list of integers that was an attribute until it became an operand. Null if it is neither.
Value* list_input(NodeImport& node, size_t index, std::string_view attribute);

/// Whether such a list may prove to be empty when the model runs.
bool may_be_empty(const Value& list);

/// Throws a `TypeError` if the value is known to have another rank. `role` names it.
void expect_rank(const Value& value, size_t rank, std::string_view role);

/// Throws a `TypeError` if the value is known to lack this axis.
void expect_axis(const Value& value, int64_t axis);

}  // namespace pith

#include "converter/onnx/importers/operands.h"

namespace pith {

void import_as(NodeImport& node, Op op) {
  node.set_outputs(node.builder().emit_all(op, all_inputs(node)));
}

Values all_inputs(NodeImport& node) {
  Values operands;
  for (size_t index = 0; index < node.input_count(); ++index) {
    operands.push_back(node.optional_input(index));
  }
  return operands;
}

Value& second_input(NodeImport& node) {
  Value& second = node.input(1);
  if (node.opset() >= 7) return second;
  node.ignore("axis");
  if (!node.flag("broadcast") || !node.has("axis")) return second;
  const size_t rank = node.rank_of(node.input(0));
  const size_t own_rank = node.rank_of(second);
  const size_t end = node.axis_in(node.integer("axis"), rank) + own_rank;
  if (end > rank) {
    throw TypeError("{} does not fit in {} from axis {}", to_string(second.type),
                    to_string(node.input(0).type), node.integer("axis"));
  }
  return node.builder().unsqueeze(second, consecutive(own_rank, rank - end));
}

Value* list_input(NodeImport& node, size_t index, std::string_view attribute) {
  Value* list = node.has(attribute) ? &node.builder().integers(node.integers(attribute))
                                    : node.optional_input(index);
  return list != nullptr && list->type.is_surely_empty() ? nullptr : list;
}

bool may_be_empty(const Value& list) {
  return !list.type.ranked() || !equal(list.type.count(), 0).fails();
}

void expect_rank(const Value& value, size_t rank, std::string_view role) {
  if (!value.type.ranked() || value.type.rank() == rank) return;
  throw TypeError("{} must have {} axes, but is {}", role, rank, to_string(value.type));
}

void expect_axis(const Value& value, int64_t axis) {
  const auto rank = static_cast<int64_t>(value.type.ranked() ? value.type.rank() : limits::rank);
  if (-rank <= axis && axis < rank) return;
  throw TypeError("{} has no axis {}", to_string(value.type), axis);
}

}  // namespace pith

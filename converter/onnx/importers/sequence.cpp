// Sequences and optionals.
#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/operands.h"

namespace pith {
namespace {

void import_sequence_empty(NodeImport& node) {
  const Attributes attributes = {{"element", node.element("dtype", ElementType::f32)}};
  node.set_output(node.builder().emit(Op::sequence, {}, attributes));
}

void import_sequence_construct(NodeImport& node) {
  const Attributes attributes = {{"element", node.input(0).element()}};
  node.set_output(node.builder().emit(Op::sequence, node.inputs(), attributes));
}

void import_concat_from_sequence(NodeImport& node) {
  const Attributes attributes = {{"axis", node.integer("axis")},
                                 {"new_axis", node.flag("new_axis")}};
  node.set_output(node.builder().emit(Op::sequence_concat, {node.input(0)}, attributes));
}

void import_split_to_sequence(NodeImport& node) {
  const Attributes attributes = {{"axis", node.integer("axis", 0)},
                                 {"keep_axes", node.flag("keepdims", true)}};
  node.set_output(node.builder().emit(Op::sequence_split, all_inputs(node), attributes));
}

void import_optional(NodeImport& node) {
  Value* item = node.optional_input(0);
  node.ignore("type");
  const Type type = item != nullptr ? item->type : node.type("type");
  const Attributes attributes = {{"element", type.element}, {"of_sequence", !type.is_tensor()}};
  node.set_output(node.builder().emit(Op::optional, {item}, attributes));
}

void import_optional_has_element(NodeImport& node) {
  const Value* operand = node.optional_input(0);
  if (operand != nullptr && is_optional(*operand)) return import_as(node, Op::optional_has);
  node.set_output(node.builder().scalar(ElementType::boolean, operand != nullptr ? 1 : 0));
}

void import_optional_get_element(NodeImport& node) {
  if (is_optional(node.input(0))) return import_as(node, Op::optional_get);
  node.set_output(node.input(0));
}

}  // namespace

std::vector<Importer> sequence_importers() {
  return {
      {domain::onnx, "ConcatFromSequence", 11, import_concat_from_sequence},
      {domain::onnx, "Optional", 15, import_optional},
      {domain::onnx, "OptionalGetElement", 15, import_optional_get_element},
      {domain::onnx, "OptionalHasElement", 15, import_optional_has_element},
      {domain::onnx, "SequenceAt", 11, import_as<Op::sequence_at>},
      {domain::onnx, "SequenceConstruct", 11, import_sequence_construct},
      {domain::onnx, "SequenceEmpty", 11, import_sequence_empty},
      {domain::onnx, "SequenceErase", 11, import_as<Op::sequence_erase>},
      {domain::onnx, "SequenceInsert", 11, import_as<Op::sequence_insert>},
      {domain::onnx, "SequenceLength", 11, import_as<Op::sequence_length>},
      {domain::onnx, "SplitToSequence", 11, import_split_to_sequence},
  };
}

}  // namespace pith

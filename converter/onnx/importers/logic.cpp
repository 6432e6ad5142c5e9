// Comparisons, and operations on booleans and bits.
#include <cmath>

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/operands.h"
#include "converter/onnx/importers/phase.h"

namespace pith {
namespace {

template <Op op>
void import_mirrored(NodeImport& node) {
  node.set_output(node.builder().emit(op, {second_input(node), node.input(0)}));
}

void import_bit_shift(NodeImport& node) {
  if (!node.has("direction")) node.invalid("the attribute 'direction' is required");
  import_as(node,
            node.choice<Op>("direction", {{"LEFT", Op::shift_left}, {"RIGHT", Op::shift_right}}));
}

void import_is_inf(NodeImport& node) {
  // Some narrow types have no infinity to compare with.
  const Formula x = widened(input_term(node, 0));
  const bool positive = node.flag("detect_positive", true);
  const bool negative = node.flag("detect_negative", true);
  if (positive != negative) return node.set_output(equals(x, positive ? INFINITY : -INFINITY));
  node.set_output(positive ? equals(x.apply(Op::abs), INFINITY) : x < -INFINITY);
}

void import_where(NodeImport& node) {
  const Formula condition = input_term(node, 0);
  const Formula a = input_term(node, 1);
  const Formula b = input_term(node, 2);
  const std::optional<Formula> phase = phase_of_spectrum(condition, a, b);
  node.set_output(phase ? *phase : where(condition, a, b));
}

}  // namespace

std::vector<Importer> logic_importers() {
  return {
      {domain::onnx, "And", 1, import_binary<Op::and_>},
      {domain::onnx, "BitShift", 11, import_bit_shift},
      {domain::onnx, "BitwiseAnd", 18, import_as<Op::and_>},
      {domain::onnx, "BitwiseNot", 18, import_as<Op::not_>},
      {domain::onnx, "BitwiseOr", 18, import_as<Op::or_>},
      {domain::onnx, "BitwiseXor", 18, import_as<Op::xor_>},
      {domain::onnx, "Equal", 1, import_binary<Op::equal>},
      {domain::onnx, "Greater", 1, import_mirrored<Op::less>},
      {domain::onnx, "GreaterOrEqual", 12, import_mirrored<Op::less_equal>},
      {domain::onnx, "IsInf", 10, import_is_inf},
      {domain::onnx, "IsNaN", 9, import_as<Op::is_nan>},
      {domain::onnx, "Less", 1, import_binary<Op::less>},
      {domain::onnx, "LessOrEqual", 12, import_as<Op::less_equal>},
      {domain::onnx, "Not", 1, import_as<Op::not_>},
      {domain::onnx, "Or", 1, import_binary<Op::or_>},
      {domain::onnx, "Where", 9, import_where},
      {domain::onnx, "Xor", 1, import_binary<Op::xor_>},
  };
}

}  // namespace pith

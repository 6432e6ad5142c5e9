// Arithmetic and elementary functions.

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/operands.h"

namespace pith {
namespace {

void import_mod(NodeImport& node) {
  const Formula a = input_term(node, 0);
  const int64_t truncated = node.integer("fmod", 0);
  if (truncated != 0 && truncated != 1) node.invalid("fmod must be 0 or 1, not {}", truncated);
  if (truncated == 0 && is_real(a.element()) && node.opset() < 28) {
    node.invalid("before opset 28, floating-point operands need fmod=1");
  }
  node.set_output(a.apply(truncated == 1 ? Op::rem : Op::mod, {input_term(node, 1)}));
}

template <Op op>
void import_extreme(NodeImport& node) {
  Value* result = &node.input(0);
  for (Value* operand : node.inputs(1)) result = &node.builder().emit(op, {result, operand});
  node.set_output(*result);
}

Formula widened_sum(NodeImport& node) {
  Formula sum = promoted(input_term(node, 0));
  // The sum is built term by term: a recipe as deep as the list is long might exhaust the stack.
  for (Value* operand : node.inputs(1)) sum = sum.with(sum + promoted(sum.with(*operand)));
  return sum;
}

void import_sum(NodeImport& node) {
  node.set_output(widened_sum(node).cast(node.input(0).element()));
}

void import_mean(NodeImport& node) {
  node.set_output((widened_sum(node) / node.input_count()).cast(node.input(0).element()));
}

// Near zero, where the subtraction cancels, exp(x) - 1 is 2 sinh(x) / (1 + exp(-x)).
Formula exp_minus_one(NodeImport& /*node*/, const Formula& x) {
  const Formula power = x.apply(Op::exp);
  const Formula near_zero = x.apply(Op::sinh) * 2 / (power.apply(Op::reciprocal) + 1);
  const Formula is_small = x.apply(Op::abs) < 1;
  return where(is_small, near_zero, power - 1);
}

Formula log_of_one_plus(NodeImport& /*node*/, const Formula& x) { return log1p(x); }

}  // namespace

std::vector<Importer> elementwise_importers() {
  return {
      {domain::onnx, "Abs", 1, import_as<Op::abs>},
      {domain::onnx, "Acos", 7, import_as<Op::acos>},
      {domain::onnx, "Acosh", 9, import_as<Op::acosh>},
      {domain::onnx, "Add", 1, import_binary<Op::add>},
      {domain::onnx, "Asin", 7, import_as<Op::asin>},
      {domain::onnx, "Asinh", 9, import_as<Op::asinh>},
      {domain::onnx, "Atan", 7, import_as<Op::atan>},
      {domain::onnx, "Atanh", 9, import_as<Op::atanh>},
      {domain::onnx, "Ceil", 1, import_as<Op::ceil>},
      {domain::onnx, "Cos", 7, import_as<Op::cos>},
      {domain::onnx, "Cosh", 9, import_as<Op::cosh>},
      {domain::onnx, "Div", 1, import_binary<Op::div>},
      {domain::onnx, "Erf", 9, import_as<Op::erf>},
      {domain::onnx, "Exp", 1, import_as<Op::exp>},
      {domain::onnx, "Expm1", 29, import_widened<exp_minus_one>},
      {domain::onnx, "Floor", 1, import_as<Op::floor>},
      {domain::onnx, "Log", 1, import_as<Op::log>},
      {domain::onnx, "Log1p", 29, import_widened<log_of_one_plus>},
      {domain::onnx, "Max", 1, import_extreme<Op::max>},
      {domain::onnx, "Mean", 1, import_mean},
      {domain::onnx, "Min", 1, import_extreme<Op::min>},
      {domain::onnx, "Mod", 10, import_mod},
      {domain::onnx, "Mul", 1, import_binary<Op::mul>},
      {domain::onnx, "Neg", 1, import_as<Op::neg>},
      {domain::onnx, "Pow", 1, import_binary<Op::pow>},
      {domain::onnx, "Reciprocal", 1, import_as<Op::reciprocal>},
      {domain::onnx, "Round", 11, import_as<Op::round>},
      {domain::onnx, "Sign", 9, import_as<Op::sign>},
      {domain::onnx, "Sin", 7, import_as<Op::sin>},
      {domain::onnx, "Sinh", 9, import_as<Op::sinh>},
      {domain::onnx, "Sqrt", 1, import_as<Op::sqrt>},
      {domain::onnx, "Sub", 1, import_binary<Op::sub>},
      {domain::onnx, "Sum", 1, import_sum},
      {domain::onnx, "Tan", 7, import_as<Op::tan>},
  };
}

}  // namespace pith

// QuantizeLinear and its kin, and the products of 8-bit integers.
#include "converter/onnx/importers/quantization.h"

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/delegation.h"
#include "converter/onnx/importers/window.h"

namespace pith {
namespace {

using enum ElementType;

/// Reads the attributes that say which elements share a scale.
Attributes read_granularity(NodeImport& node) {
  const int64_t block = node.integer("block_size", 0);
  if (block < 0) node.invalid("block_size cannot be {}", block);
  return {{"axis", node.integer("axis", 1)}, {"block", block}};
}

/// Reads an attribute that holds an element type, or 0 to leave the choice open.
std::optional<ElementType> chosen_element(NodeImport& node, std::string_view name) {
  if (node.integer(name, 0) == 0) return std::nullopt;
  return node.element(name);
}

Formula byte_input(NodeImport& node, size_t index) {
  const Formula x = input_term(node, index);
  if (x.element() != u8 && x.element() != i8) {
    node.invalid("operand {} must be of 8-bit integers, not {}", index, name_of(x.element()));
  }
  return x;
}

bool is_at_most_vector(const Formula& x) { return !x.type().ranked() || x.type().rank() <= 1; }

/// Returns `x - zero_point` as i32. A large constant stays behind a `dequantize`, for rules to see.
Formula centred(const Formula& x, const std::optional<Formula>& zero_point, int64_t axis) {
  if (zero_point && !is_at_most_vector(*zero_point)) return x.cast(i32) - zero_point->cast(i32);
  Formula::List parameters = {x.with(x.builder().scalar(f32, 1))};
  if (zero_point) parameters.push_back(*zero_point);
  return x.apply(Op::dequantize, parameters, {{"to", i32}, {"axis", axis}});
}

void import_dynamic_quantize_linear(NodeImport& node) {
  const DynamicQuantization result(input_term(node, 0));
  node.set_outputs({result.integers, result.scale, result.zero_point});
}

void import_matmul_integer(NodeImport& node) {
  node.set_output(matmul(centred(byte_input(node, 0), optional_term(node, 2), -2),
                         centred(byte_input(node, 1), optional_term(node, 3), -1)));
}

void import_conv_integer(NodeImport& node) {
  const Formula weights = byte_input(node, 1);
  const size_t rank = node.rank_of(weights);
  if (rank < 3) throw TypeError("the weights {} have no window", to_string(weights.type()));
  const size_t axes = rank - 2;
  const std::vector<int64_t> window = window_list(node, "kernel_shape", axes, 1);
  for (size_t axis = 0; axis < window.size(); ++axis) {
    if (equal(weights.type().size(axis + 2), window[axis]).fails()) {
      throw TypeError("kernel_shape does not match the weights {}", to_string(weights.type()));
    }
  }
  const int64_t groups = node.integer("group", 1);
  if (groups < 1) node.invalid("there cannot be {} groups", groups);
  const Formula y =
      emit(Op::conv,
           {centred(to_channels_last(byte_input(node, 0), axes), optional_term(node, 2), -1),
            centred(to_channels_last(weights, axes), optional_term(node, 3), 0)},
           WindowPlacement(node, axes).attributes().with({{"groups", groups}}));
  node.set_output(to_channels_first(y, axes));
}

void import_qlinear_matmul(NodeImport& node) {
  const Values operands = {dequantized_input(node, 0, -2), dequantized_input(node, 3)};
  set_quantized_output(node, inner_result(node, "MatMul", operands), 6, u8);
}

void import_qlinear_conv(NodeImport& node) {
  set_quantized_output(node, quantized_convolution(node, dequantized_input(node, 0)), 6, u8);
}

}  // namespace

Formula dequantized(const Formula& x, const Formula& scale,
                    const std::optional<Formula>& zero_point, int64_t axis) {
  if (!is_at_most_vector(scale) || (zero_point && !is_at_most_vector(*zero_point))) {
    return (zero_point ? x.cast(f32) - zero_point->cast(f32) : x.cast(f32)) * scale.cast(f32);
  }
  Formula::List parameters = {scale.cast(f32)};
  if (zero_point) parameters.push_back(*zero_point);
  return x.apply(Op::dequantize, parameters, {{"to", f32}, {"axis", axis}});
}

Formula dequantized_input(NodeImport& node, size_t index, int64_t axis) {
  return dequantized(input_term(node, index), input_term(node, index + 1),
                     optional_term(node, index + 2), axis);
}

void set_quantized_output(NodeImport& node, const Formula& y, size_t scale, ElementType fallback) {
  Value* zero_point = node.optional_input(scale + 1);
  const ElementType to = zero_point != nullptr ? zero_point->element() : fallback;
  node.set_output(node.builder().emit(Op::quantize,
                                      {y, input_term(node, scale).cast(f32), zero_point},
                                      {{"to", to}, {"axis", -1}}));
}

DynamicQuantization::DynamicQuantization(const Formula& x) {
  const Formula low = minimum(x.apply(Op::reduce_min), 0);
  const Formula range = maximum(x.apply(Op::reduce_max), 0) - low;
  scale = where(equals(range, 0), 1, range / 255);
  zero_point = emit(Op::quantize, {-low, scale}, {{"to", u8}});
  integers = emit(Op::quantize, {x, scale, zero_point}, {{"to", u8}});
}

Formula quantized_convolution(NodeImport& node, const Formula& x) {
  Values operands = {x, dequantized_input(node, 3, 0)};
  if (const std::optional<Formula> bias = optional_term(node, 8)) {
    const Formula scale = input_term(node, 1).cast(f32) * input_term(node, 4).cast(f32);
    operands.push_back(&(bias->cast(f32) * scale).value());
  }
  return inner_result(node, "Conv", operands, {"channels_last"});
}

void import_quantize_linear(NodeImport& node) {
  Value* zero_point = node.optional_input(2);
  const std::optional<ElementType> chosen = chosen_element(node, "output_dtype");
  const ElementType to = zero_point != nullptr ? zero_point->element() : chosen.value_or(u8);
  if (chosen.value_or(to) != to) {
    node.invalid("output_dtype is {}, but the zero point is {}", name_of(*chosen), name_of(to));
  }
  Formula x = input_term(node, 0);
  Formula scale = input_term(node, 1);
  if (const std::optional<ElementType> precision = chosen_element(node, "precision")) {
    x = x.cast(*precision);
    scale = scale.cast(*precision);
  }
  const bool unbounded = !node.flag("saturate", true) && is_real(to);
  node.set_output(node.builder().emit(
      Op::quantize, {x, is_real(scale.element()) ? scale : scale.cast(f32), zero_point},
      read_granularity(node).with({{"to", to}, {"no_saturation", unbounded}})));
}

void import_dequantize_linear(NodeImport& node) {
  const ElementType to = chosen_element(node, "output_dtype").value_or(node.input(1).element());
  node.set_output(node.builder().emit(Op::dequantize,
                                      {node.input(0), node.input(1), node.optional_input(2)},
                                      read_granularity(node).with({{"to", to}})));
}

std::vector<Importer> quantization_importers() {
  return {
      {domain::onnx, "ConvInteger", 10, import_conv_integer},
      {domain::onnx, "DequantizeLinear", 10, import_dequantize_linear},
      {domain::onnx, "DynamicQuantizeLinear", 11, import_dynamic_quantize_linear},
      {domain::onnx, "MatMulInteger", 10, import_matmul_integer},
      {domain::onnx, "QLinearConv", 10, import_qlinear_conv},
      {domain::onnx, "QLinearMatMul", 10, import_qlinear_matmul},
      {domain::onnx, "QuantizeLinear", 10, import_quantize_linear},
  };
}

}  // namespace pith

// The quantized operators of com.microsoft: what ONNX Runtime's quantizer and optimizer write.
#include <algorithm>

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/delegation.h"
#include "converter/onnx/importers/microsoft.h"
#include "converter/onnx/importers/packed_weights.h"
#include "converter/onnx/importers/quantization.h"
#include "converter/onnx/importers/window.h"

namespace pith {
namespace {

using enum ElementType;

/// QLinearAdd is Add, and so on.
std::string_view float_namesake(const NodeImport& node) {
  return node.op_type().substr(std::string_view("QLinear").size());
}

/// Applies an operator that takes channels first to x, whose channels may be last.
Formula in_own_layout(NodeImport& node, const Formula& x, bool channels_last,
                      FunctionRef<Formula(const Formula&)> apply) {
  if (!channels_last) return apply(x);
  const size_t axes = std::max<size_t>(node.rank_of(x), 2) - 2;
  return to_channels_last(apply(to_channels_first(x, axes)), axes);
}

void import_qlinear_unary(NodeImport& node) {
  const Formula y = in_own_layout(
      node, dequantized_input(node, 0), node.flag("channels_last"), [&](const Formula& x) {
        return inner_result(node, float_namesake(node), {x}, {"channels_last"});
      });
  set_quantized_output(node, y, 3, node.input(0).element());
}

void import_qlinear_softmax(NodeImport& node) {
  const Formula x = dequantized_input(node, 0);
  const int64_t axis = node.integer("axis", -1);
  const Formula y =
      node.integer("opset") >= 13
          ? x.apply(Op::softmax, {}, {{"axis", axis}})
          : x.merge_axes(axis).apply(Op::softmax, {}, {{"axis", -1}}).reshape({x.shape()});
  set_quantized_output(node, y, 3, node.input(0).element());
}

template <Op op>
void import_qlinear_binary(NodeImport& node) {
  set_quantized_output(node, emit(op, {dequantized_input(node, 0), dequantized_input(node, 3)}), 6,
                       node.input(0).element());
}

void import_qlinear_where(NodeImport& node) {
  const Formula y =
      where(input_term(node, 0), dequantized_input(node, 1), dequantized_input(node, 4));
  set_quantized_output(node, y, 7, node.input(1).element());
}

void import_qlinear_concat(NodeImport& node) {
  Formula::List parts = {dequantized_input(node, 2)};
  for (size_t index = 5; index < node.input_count(); index += 3) {
    parts.push_back(dequantized_input(node, index));
  }
  set_quantized_output(node, concat(parts, node.integer("axis")), 0, node.input(2).element());
}

void import_qlinear_conv(NodeImport& node) {
  const Formula y = in_own_layout(node, dequantized_input(node, 0), node.flag("channels_last"),
                                  [&](const Formula& x) { return quantized_convolution(node, x); });
  set_quantized_output(node, y, 6, u8);
}

void import_nhwc_max_pool(NodeImport& node) {
  node.set_output(in_own_layout(node, input_term(node, 0), true, [&](const Formula& x) {
    return inner_result(node, "MaxPool", {x});
  }));
}

void import_qgemm(NodeImport& node) {
  Values operands = {dequantized_input(node, 0),
                     dequantized_input(node, 3, node.flag("transB") ? 0 : 1)};
  if (const std::optional<Formula> bias = optional_term(node, 6)) {
    const Formula scale = input_term(node, 1) * input_term(node, 4) * node.real("alpha", 1);
    operands.push_back(&(bias->cast(f32) * scale).value());
  }
  const Formula y = inner_result(node, "Gemm", operands);
  if (node.optional_input(7) == nullptr) return node.set_output(y);
  set_quantized_output(node, y, 7, node.input(0).element());
}

void import_dynamic_quantize_matmul(NodeImport& node) {
  const DynamicQuantization a(input_term(node, 0));
  const Formula y =
      layer_product(dequantized(a.integers, a.scale, a.zero_point), dequantized_input(node, 1));
  node.set_output(with_bias(node, y, 4));
}

// The scales multiply the product, as in the pattern that this is fused from: either may be first.
void import_matmul_integer_to_float(NodeImport& node) {
  const Formula scale = input_term(node, 2).cast(f32) * input_term(node, 3).cast(f32);
  const Formula y =
      layer_product(dequantized(input_term(node, 0), scale.scalar(1), optional_term(node, 4), -2),
                    dequantized(input_term(node, 1), scale.scalar(1), optional_term(node, 5)));
  node.set_output(with_bias(node, y * scale, 6).cast(node.input(2).element()));
}

void import_matmul_integer16(NodeImport& node) {
  const bool is_signed_product =
      is_signed(node.input(0).element()) || is_signed(node.input(1).element());
  const ElementType element = is_signed_product ? i32 : u32;
  node.set_output(matmul(input_term(node, 0).cast(element), input_term(node, 1).cast(element)));
}

void import_qattention(NodeImport& node) {
  const Formula x = dequantized(input_term(node, 0), input_term(node, 3), optional_term(node, 6));
  const Formula weights =
      dequantized(input_term(node, 1), input_term(node, 4), optional_term(node, 7));
  attend_to_self(node,
                 {with_bias(node, layer_product(x, weights), 2), optional_term(node, 5),
                  optional_term(node, 8)},
                 node.input(2).element());
}

void import_qembed_layer_normalization(NodeImport& node) {
  const auto operand = [&](size_t index) {
    return dequantized(input_term(node, index), input_term(node, index + 6),
                       optional_term(node, index + 11));
  };
  Embeddings embeddings{operand(2), operand(3), std::nullopt, operand(5), operand(6)};
  if (node.optional_input(4) != nullptr) embeddings.segments = operand(4);
  embed_and_normalize(node, embeddings);
}

// The weights keep their integers. The inputs of each step's products are not rounded to 8 bits.
void import_dynamic_quantize_lstm(NodeImport& node) {
  const auto weights = [&](size_t index, size_t scale) {
    const Formula integers = input_term(node, index).transpose({0, 2, 1});
    const auto per_row = [&](const Formula& x) {
      const Formula rows =
          x.unsqueeze(node.rank_of(x) == 1 ? consecutive(1, 2) : consecutive(2, 1));
      return rows.expand({integers.shape(0, 2), 1});
    };
    const Size depth = integers.type().size(2);
    if (!depth.is_constant()) node.unsupported("its weights must have a fixed shape");
    return emit(Op::dequantize,
                {integers, per_row(input_term(node, scale)), per_row(input_term(node, scale + 1))},
                {{"to", f32}, {"axis", 2}, {"block", depth.value()}});
  };
  Values operands = {node.input(0), weights(1, 8), weights(2, 10)};
  for (size_t index = 3; index < 8; ++index) operands.push_back(node.optional_input(index));
  node.set_outputs(import_inner(node, "LSTM", operands));
}

}  // namespace

std::vector<Importer> microsoft_quantization_importers() {
  return {
      {domain::microsoft, "DequantizeLinear", 1, import_dequantize_linear},
      {domain::microsoft, "DynamicQuantizeLSTM", 1, import_dynamic_quantize_lstm},
      {domain::microsoft, "DynamicQuantizeMatMul", 1, import_dynamic_quantize_matmul},
      {domain::microsoft, "GatherBlockQuantized", 1, import_gather_block_quantized},
      {domain::microsoft, "MatMulBnb4", 1, import_matmul_bnb4},
      {domain::microsoft, "MatMulInteger16", 1, import_matmul_integer16},
      {domain::microsoft, "MatMulIntegerToFloat", 1, import_matmul_integer_to_float},
      {domain::microsoft, "MatMulNBits", 1, import_matmul_nbits},
      {domain::microsoft, "NhwcMaxPool", 1, import_nhwc_max_pool},
      {domain::microsoft, "QAttention", 1, import_qattention},
      {domain::microsoft, "QEmbedLayerNormalization", 1, import_qembed_layer_normalization},
      {domain::microsoft, "QGemm", 1, import_qgemm},
      {domain::microsoft, "QLinearAdd", 1, import_qlinear_binary<Op::add>},
      {domain::microsoft, "QLinearAveragePool", 1, import_qlinear_unary},
      {domain::microsoft, "QLinearConcat", 1, import_qlinear_concat},
      {domain::microsoft, "QLinearConv", 1, import_qlinear_conv},
      {domain::microsoft, "QLinearGlobalAveragePool", 1, import_qlinear_unary},
      {domain::microsoft, "QLinearLeakyRelu", 1, import_qlinear_unary},
      {domain::microsoft, "QLinearMul", 1, import_qlinear_binary<Op::mul>},
      {domain::microsoft, "QLinearSigmoid", 1, import_qlinear_unary},
      {domain::microsoft, "QLinearSoftmax", 1, import_qlinear_softmax},
      {domain::microsoft, "QLinearWhere", 1, import_qlinear_where},
      {domain::microsoft, "QuantizeLinear", 1, import_quantize_linear},
  };
}

}  // namespace pith

// The float operators of com.microsoft, other than attention: what ONNX Runtime's optimizer fuses.
#include "converter/onnx/importers/microsoft.h"

#include <algorithm>
#include <string>

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/delegation.h"
#include "converter/onnx/importers/ml_operands.h"
#include "converter/onnx/importers/operands.h"
#include "converter/onnx/importers/window.h"

namespace pith {
namespace {

using enum ElementType;

constexpr float default_epsilon = 1e-12F;

/// This serves Gelu, BiasGelu and FastGelu.
template <Activation function>
Formula gelu(NodeImport& node, const Formula& x) {
  return with_bias(node, x, 1).activate(function);
}

Formula quick_gelu(NodeImport& node, const Formula& x) {
  const float alpha = node.real("alpha", 1.702F);
  return alpha == 1 ? x.activate(Activation::silu) : x * (x * alpha).activate(Activation::sigmoid);
}

Formula bias_split_gelu(NodeImport& node, const Formula& given) {
  const Formula x = with_bias(node, given, 1);
  const Formula half = x.size(-1) / 2;
  return x.slice(-1, 0, half) * x.slice(-1, half).activate(Activation::gelu);
}

void import_bias_add(NodeImport& node) {
  node.set_output(input_term(node, 0) + input_term(node, 1) + input_term(node, 2));
}

void import_gated_add(NodeImport& node) {
  Formula gate = input_term(node, 2);
  if (const std::optional<Formula> weights = optional_term(node, 3)) {
    gate = layer_product(gate, *weights).activate(Activation::sigmoid).cast(gate.element());
  }
  node.set_output(input_term(node, 0) + input_term(node, 1) * gate);
}

/// Imports SkipLayerNormalization with `layer_norm`, and its simplified variant with `rms_norm`.
template <Op op>
void import_skip_normalization(NodeImport& node) {
  constexpr bool centred = op == Op::layer_norm;
  const ElementType element = node.input(0).element();
  const float epsilon = node.real("epsilon", default_epsilon);
  const Formula sum = with_bias(node, input_term(node, 0).cast(f32), centred ? 4 : 3) +
                      input_term(node, 1).cast(f32);
  Formula::List parameters = {input_term(node, 2).cast(f32)};
  if (centred && node.optional_input(3) != nullptr) {
    parameters.push_back(input_term(node, 3).cast(f32));
  }
  node.set_output(sum.apply(op, parameters, {{"axis", -1}, {"epsilon", epsilon}}).cast(element));

  const Formula mean = centred ? sum.reduce(Op::reduce_mean, {-1}, true)
                               : sum.scalar(0).expand({sum.shape(0, -1), 1});
  const Formula deviation = centred ? sum - mean : sum;
  const Formula variance = (deviation * deviation).reduce(Op::reduce_mean, {-1}, true);
  if (node.has_output(1)) node.set_output(1, mean);
  if (node.has_output(2)) node.set_output(2, 1 / (variance + epsilon).apply(Op::sqrt));
  if (node.has_output(3)) node.set_output(3, sum.cast(element));
}

/// ONNX Runtime puts this one into the default domain. It is RMSNormalization's forerunner.
void import_simplified_layer_normalization(NodeImport& node) {
  const Formula x = input_term(node, 0).cast(f32);
  const Formula scale = input_term(node, 1);
  const int64_t axis = node.integer("axis", -1);
  const float epsilon = node.real("epsilon", 1e-5F);
  if (node.input(0).element() == f64 || node.element("stash_type", f32) == f64) {
    node.unsupported("it computes in float64. Export it as RMSNormalization, for opset 23");
  }
  node.set_output(x.apply(Op::rms_norm, {scale.cast(f32)}, {{"axis", axis}, {"epsilon", epsilon}})
                      .cast(scale.element()));
  if (!node.has_output(1)) return;
  const Formula square = (x * x).apply(Op::reduce_mean, {x.axes(axis)}, {{"keep_axes", true}});
  node.set_output(1, 1 / (square + epsilon).apply(Op::sqrt));
}

void import_embed_layer_normalization(NodeImport& node) {
  node.ignore("mask_index_type");
  embed_and_normalize(node, {input_term(node, 2), input_term(node, 3), optional_term(node, 4),
                             input_term(node, 5), input_term(node, 6), optional_term(node, 8)});
}

/// Applies the activation that a fused operator names, given its parameters in their order.
Formula fused_activation(NodeImport& node, const Formula& x, const std::vector<float>& given) {
  const std::string name = node.text("activation", "");
  const auto parameter = [&](size_t index) {
    if (index >= given.size()) node.invalid("the activation {} lacks a parameter", name);
    return given[index];
  };
  if (name.empty()) return x;
  if (name == "Relu") return x.activate(Activation::relu);
  if (name == "Tanh") return x.activate(Activation::tanh);
  if (name == "Sigmoid") return x.activate(Activation::sigmoid);
  if (name == "Softplus") return x.activate(Activation::softplus);
  if (name == "HardSwish") return x.activate(Activation::hard_swish);
  if (name == "Softsign") return x / (1 + x.apply(Op::abs));
  if (name == "Elu") return x.activate(Activation::elu, parameter(0));
  if (name == "Selu") return x.activate(Activation::elu, parameter(0)) * parameter(1);
  if (name == "LeakyRelu") return x.activate(Activation::leaky_relu, parameter(0));
  if (name == "ThresholdedRelu") return where(x > parameter(0), x, 0);
  if (name == "Clip") return x.activate(Activation::clamp, parameter(0), parameter(1));
  if (name == "HardSigmoid")
    return x.activate(Activation::hard_sigmoid, parameter(0), parameter(1));
  node.unsupported(
      "the fused activation {} is not supported. Convert the model as it was before "
      "ONNX Runtime optimized it",
      name);
}

void import_fused_conv(NodeImport& node) {
  const Values operands = {node.input(0), node.input(1), node.optional_input(2)};
  Formula y = inner_result(node, "Conv", operands, {"activation", "activation_params"});
  if (const std::optional<Formula> residual = optional_term(node, 3)) y = y + *residual;
  node.set_output(fused_activation(node, y, node.reals("activation_params", {})));
}

void import_nhwc_conv(NodeImport& node) {
  const size_t axes = std::max<size_t>(node.rank_of(node.input(1)), 2) - 2;
  const Values operands = {to_channels_first(input_term(node, 0), axes),
                           to_channels_first(input_term(node, 1), axes), node.optional_input(2)};
  node.set_output(to_channels_last(inner_result(node, "Conv", operands), axes));
}

void import_fused_gemm(NodeImport& node) {
  const std::initializer_list<std::string_view> own = {"activation", "activation_alpha",
                                                       "activation_beta", "activation_gamma"};
  const Formula y = inner_result(node, "Gemm", all_inputs(node), own);
  std::vector<float> parameters;
  for (const std::string_view name : std::span(own).subspan(1)) {
    if (node.has(name)) parameters.push_back(node.real(name));
  }
  node.set_output(fused_activation(node, y, parameters));
}

/// `batch_flag` first moves axis 0 behind the other batch axes.
Formula fused_factor(NodeImport& node, size_t index, std::string_view flag,
                     std::string_view batch_flag) {
  Formula x = input_term(node, index);
  const bool swaps = node.flag(flag);
  const bool rotates = node.flag(batch_flag);
  if (!swaps && !rotates) return x;
  std::vector<int64_t> axes = consecutive(0, node.rank_of(x));
  if (axes.size() < 2) return x;
  if (rotates) std::rotate(axes.begin(), axes.begin() + 1, axes.end() - 1);
  if (swaps) std::iter_swap(axes.end() - 2, axes.end() - 1);
  return x.transpose(axes);
}

void import_fused_matmul(NodeImport& node) {
  const Values operands = {fused_factor(node, 0, "transA", "transBatchA"),
                           fused_factor(node, 1, "transB", "transBatchB")};
  const Formula y = inner_result(node, "MatMul", operands,
                                 {"alpha", "transA", "transB", "transBatchA", "transBatchB"});
  node.set_output(y * node.real("alpha", 1));
}

/// Imports an operator that later joined the default domain as it was.
template <int64_t opset>
void import_adopted(NodeImport& node) {
  node.set_outputs(import_inner(node, node.op_type(), all_inputs(node), {}, opset));
}

void import_expand_dims(NodeImport& node) {
  const Formula axis = input_term(node, 1).cast(i64).flattened();
  node.set_output(input_term(node, 0).apply(Op::unsqueeze, {axis}));
}

/// The pads may come as a matrix of one row.
void import_pad(NodeImport& node) {
  const Values operands = {node.input(0), input_term(node, 1).flattened(), node.optional_input(2)};
  node.set_outputs(import_inner(node, "Pad", operands));
}

void import_range(NodeImport& node) {
  const Formula start = input_term(node, 0);
  const Values operands = {start, node.input(1), optional_term(node, 2).value_or(start.scalar(1))};
  node.set_outputs(import_inner(node, "Range", operands));
}

/// The values come in the order of their first appearance.
void import_unique(NodeImport& node) {
  const Values results = node.builder().emit_all(Op::unique, {input_term(node, 0).flattened()});
  node.set_outputs({results[0], results[2], results[3]});
}

/// This is PyTorch's `unfold`: the windows along one axis, each along a new last axis.
void import_unfold_tensor(NodeImport& node) {
  const Formula x = input_term(node, 0);
  const size_t rank = node.rank_of(x);
  const auto axis = static_cast<int64_t>(node.axis_in(node.integer("dim", -1), rank));
  const int64_t size = node.integer("size");
  const int64_t step = node.integer("step", 1);
  if (size < 1 || step < 1) node.invalid("the size and the step must be positive");
  const Formula width = x.integers({size});
  const Formula stride = x.integers({step});
  const Formula starts = ((x.size(axis) - width) / stride + 1).iota() * stride;
  const std::vector<int64_t> order = moving_axis(rank + 1, axis + 1, rank);
  node.set_output(x.gather(starts.unsqueeze({1}) + width.iota(), axis).transpose(order));
}

void import_cdist(NodeImport& node) {
  const bool is_root = node.choice<bool>("metric", {{"sqeuclidean", false}, {"euclidean", true}});
  const Formula rows = input_term(node, 0);
  const Formula squares =
      maximum(squared_distances(rows, input_term(node, 1)).cast(widened(rows).element()), 0);
  node.set_output((is_root ? squares.apply(Op::sqrt) : squares).cast(node.input(0).element()));
}

}  // namespace

int64_t read_count(NodeImport& node, std::string_view name, std::optional<int64_t> fallback) {
  const int64_t count = node.integer(name, fallback);
  if (count <= 0 || count > INT32_MAX) node.invalid("{} cannot be {}", name, count);
  return count;
}

Formula layer_product(const Formula& x, const Formula& weights) {
  if (weights.value().constant() == nullptr || !weights.type().has_rank(2)) {
    return matmul(x.cast(f32), weights.cast(f32));
  }
  return x.cast(f32).apply(Op::dense, {weights.transpose({1, 0}).cast(f32)});
}

Formula with_bias(NodeImport& node, const Formula& x, size_t index) {
  const std::optional<Formula> bias = optional_term(node, index);
  return bias ? x + bias->cast(x.element()) : x;
}

void embed_and_normalize(NodeImport& node, const Embeddings& embeddings) {
  const Formula ids = input_term(node, 0);
  const std::optional<Formula> segment_ids = optional_term(node, 1);
  const ElementType element = embeddings.words.element();
  expect_rank(ids, 2, "input_ids");
  if (segment_ids.has_value() != embeddings.segments.has_value()) {
    node.invalid("segment_ids and segment_embedding must be given together");
  }
  const Formula position_ids = embeddings.position_ids.value_or(ids.positions(1));
  Formula sum =
      embeddings.words.gather(ids).cast(f32) + embeddings.positions.gather(position_ids).cast(f32);
  if (segment_ids && embeddings.segments) {
    sum = sum + embeddings.segments->gather(*segment_ids).cast(f32);
  }
  const Attributes attributes = {{"axis", -1}, {"epsilon", node.real("epsilon", default_epsilon)}};
  node.set_output(
      sum.apply(Op::layer_norm, {embeddings.scale.cast(f32), embeddings.bias.cast(f32)}, attributes)
          .cast(element));

  const std::optional<Formula> mask = optional_term(node, 7);
  if (node.has_output(1)) {
    node.set_output(1, mask ? equals(*mask, 1).cast(i32).sum(1)
                            : ids.scalar(0).cast(i32).expand({ids.size(0)}));
  }
  if (node.has_output(2)) node.set_output(2, sum.cast(element));
}

std::vector<Importer> microsoft_importers() {
  constexpr std::string_view search =
      "a whole search is the app's work. Convert the decoder that it wraps, and loop over that";
  constexpr std::string_view served =
      "onnxruntime-genai writes it for a server's GPU. Export the model for the CPU, without "
      "use_paged_attention or linear_attn_op";
  constexpr std::string_view blocked = "com.microsoft.nchwc";
  constexpr std::string_view tuned =
      "ONNX Runtime laid it out for one processor. Convert the model as it was before, or as saved "
      "at the optimization level EXTENDED";
  return {
      {domain::microsoft, "BeamSearch", 1, nullptr, search},
      {domain::microsoft, "BiasAdd", 1, import_bias_add},
      {domain::microsoft, "BiasGelu", 1, import_widened<gelu<Activation::gelu>>},
      {domain::microsoft, "BiasSplitGelu", 1, import_widened<bias_split_gelu>},
      {domain::microsoft, "CDist", 1, import_cdist},
      {domain::microsoft, "EmbedLayerNormalization", 1, import_embed_layer_normalization},
      {domain::microsoft, "ExpandDims", 1, import_expand_dims},
      {domain::microsoft, "FastGelu", 1, import_widened<gelu<Activation::gelu_tanh>>},
      {domain::microsoft, "FusedConv", 1, import_fused_conv},
      {domain::microsoft, "FusedGemm", 1, import_fused_gemm},
      {domain::microsoft, "FusedMatMul", 1, import_fused_matmul},
      {domain::microsoft, "GatedAdd", 1, import_gated_add},
      {domain::microsoft, "GatedDeltaNet", 1, nullptr, served},
      {domain::microsoft, "GatherND", 1, import_adopted<11>},
      {domain::microsoft, "Gelu", 1, import_widened<gelu<Activation::gelu>>},
      {domain::microsoft, "GreedySearch", 1, nullptr, search},
      {domain::microsoft, "GridSample", 1, import_adopted<16>},
      {domain::microsoft, "NhwcConv", 1, import_nhwc_conv},
      {domain::microsoft, "Pad", 1, import_pad},
      {domain::microsoft, "PagedAttention", 1, nullptr, served},
      {domain::microsoft, "QuickGelu", 1, import_widened<quick_gelu>},
      {domain::microsoft, "Range", 1, import_range},
      {domain::microsoft, "Sampling", 1, nullptr, search},
      {domain::microsoft, "SkipLayerNormalization", 1, import_skip_normalization<Op::layer_norm>},
      {domain::microsoft, "SkipSimplifiedLayerNormalization", 1,
       import_skip_normalization<Op::rms_norm>},
      {domain::microsoft, "TransposeMatMul", 1, import_fused_matmul},
      {domain::microsoft, "Trilu", 1, import_adopted<14>},
      {domain::microsoft, "UnfoldTensor", 1, import_unfold_tensor},
      {domain::microsoft, "Unique", 1, import_unique},
      {domain::microsoft, "VarlenCausalConvWithState", 1, nullptr, served},
      {domain::microsoft, "WhisperBeamSearch", 1, nullptr, search},
      {blocked, "AveragePool", 1, nullptr, tuned},
      {blocked, "Conv", 1, nullptr, tuned},
      {blocked, "GlobalAveragePool", 1, nullptr, tuned},
      {blocked, "GlobalMaxPool", 1, nullptr, tuned},
      {blocked, "MaxPool", 1, nullptr, tuned},
      {blocked, "ReorderInput", 1, nullptr, tuned},
      {blocked, "ReorderOutput", 1, nullptr, tuned},
      {blocked, "Upsample", 1, nullptr, tuned},
      {domain::onnx, "SimplifiedLayerNormalization", 1, import_simplified_layer_normalization},
  };
}

}  // namespace pith

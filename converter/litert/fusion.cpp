#include "converter/litert/fusion.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "converter/weights/half_floats.h"
#include "optimizer/ir/quantization.h"

namespace pith::litert {
namespace {

using enum ElementType;
using B = Builtin;

bool is_among(Builtin builtin, std::initializer_list<Builtin> list) {
  return std::ranges::count(list, builtin) > 0;
}

bool is_product(const Operator& op) {
  return is_among(op.builtin, {B::conv_2d, B::depthwise_conv_2d, B::fully_connected});
}

/// Returns for each tensor the operator that alone reads it, or null.
std::vector<Operator*> only_readers(Subgraph& graph) {
  std::vector<Operator*> readers(graph.tensors.size());
  std::vector<int> counts(graph.tensors.size());
  for (const TensorId id : graph.outputs) ++counts[id];
  for (Operator& op : graph.operators) {
    for (const TensorId id : op.inputs) readers[id] = ++counts[id] == 1 ? &op : nullptr;
  }
  return readers;
}

/// Makes `op` write what its only reader did. That reader is left for `prune`.
void absorb(Operator& op, Operator& reader) {
  op.outputs = std::exchange(reader.outputs, {});
  reader.has_effect = false;
}

/// Returns the signed bytes behind a float constant, if they have one scale, or one for each entry
/// of an axis and no zero points.
std::optional<Tensor> as_bytes(const Tensor& tensor) {
  const Quantization* quantization = tensor.data ? tensor.data->quantization() : nullptr;
  if (quantization == nullptr || quantization->minimums) return std::nullopt;
  const Shape& counts = quantization->scales.shape();
  const int64_t count = quantization->scales.count();
  const auto axis =
      static_cast<int32_t>(count == 1 ? 0 : std::ranges::find(counts, count) - counts.begin());
  if (count > 1 && (axis == std::ssize(counts) || tensor.shape[axis] != count)) return std::nullopt;

  const Constant& integers = quantization->integers;
  const uint8_t shift = integers.element() == u8 ? 128 : 0;
  Scales scales{.axis = axis};
  for (int64_t index = 0; index < count; ++index) {
    scales.scales.push_back(static_cast<float>(quantization->scales.real(index)));
    scales.zero_points.push_back(
        (quantization->zero_points ? quantization->zero_points->integer(index) : 0) - shift);
    const bool is_usable = scales.scales.back() > 0 && std::isnormal(scales.scales.back());
    if (!is_usable || (count > 1 && scales.zero_points.back() != 0)) return std::nullopt;
  }
  Tensor bytes = tensor;
  bytes.element = i8;
  bytes.scales = std::move(scales);
  bytes.data =
      Constant::derived(i8, integers.shape(), [=](int64_t first, int64_t total, void* out) {
        integers.read(first, total, out);
        for (uint8_t& byte : std::span(static_cast<uint8_t*>(out), total)) byte ^= shift;
      });
  return bytes;
}

/// Returns a product's weights as its int8 kernels take them: symmetric, with per-channel scales.
std::optional<Tensor> integer_weights(const Operator& product, const Subgraph& graph) {
  std::optional<Tensor> bytes = as_bytes(graph.input(product, 1));
  if (!bytes || bytes->scales->zero_points[0] != 0) return std::nullopt;
  Scales& scales = *bytes->scales;
  const int32_t axis = product.builtin == B::depthwise_conv_2d ? 3 : 0;
  if (scales.scales.size() > 1 && scales.axis != axis) return std::nullopt;
  scales.axis = axis;
  scales.scales.resize(bytes->shape[axis], scales.scales[0]);
  scales.zero_points.resize(bytes->shape[axis]);
  return bytes;
}

/// Arm's kernels add two products in 16 bits, which -128 could overflow.
bool is_balanced(const Constant& bytes) {
  return bytes.all_pieces([](std::span<const std::byte> piece) {
    return std::ranges::count(piece, std::byte{0x80}) == 0;
  });
}

/// Returns the bias in units of the product of the scales, if it is a constant and fits.
std::optional<Tensor> integer_bias(Tensor bias, float input_scale, const Scales& weights) {
  if (!bias.data) return std::nullopt;
  bias.scales = {{}, weights.zero_points};
  std::vector<int32_t> steps;
  for (const double value : bias.data->reals()) {
    const float scale =
        bias.scales->scales.emplace_back(input_scale * weights.scales[steps.size()]);
    if (!(std::abs(value / scale) < 0x1p30)) return std::nullopt;
    steps.push_back(static_cast<int32_t>(std::round(value / scale)));
  }
  bias.element = i32;
  bias.data = Constant::of({std::ssize(steps)}, steps);
  return bias;
}

/// Goes through the operators in order, and knows for each float the bytes that it was made from.
class IntegerFuser {
 public:
  explicit IntegerFuser(Subgraph& graph) : graph_(graph), readers_(only_readers(graph)) {}

  void run() {
    std::vector<Operator> fused;
    for (Operator& op : graph_.operators) {
      if (op.outputs.empty()) continue;
      for (TensorId& id : op.inputs) id = same_as_.contains(id) ? same_as_.at(id) : id;
      if (op.builtin == B::quantize && repeats_bytes(op)) continue;
      const std::optional<Operator> dequantize = move_bytes(op);
      if (!dequantize) compute_on_bytes(op);
      fused.push_back(op);
      if (dequantize) fused.push_back(*dequantize);
      if (const Operator& last = fused.back(); last.builtin == B::dequantize) {
        bytes_of_[last.outputs[0]] = last.inputs[0];
      }
    }
    graph_.operators = std::move(fused);
  }

 private:
  const Scales& scales_behind(TensorId id) const {
    return *graph_.tensors[bytes_of_.at(id)].scales;
  }

  bool repeats_bytes(const Operator& quantize) {
    const TensorId x = quantize.inputs[0];
    if (!bytes_of_.contains(x) || scales_behind(x) != graph_.output(quantize).scales) return false;
    same_as_[quantize.outputs[0]] = bytes_of_.at(x);
    return true;
  }

  /// Has an operator that only picks elements pick bytes, and returns the DEQUANTIZE to follow it.
  std::optional<Operator> move_bytes(Operator& op) {
    const bool picks =
        is_among(op.builtin, {B::transpose, B::reshape, B::pad, B::slice, B::max_pool_2d});
    if (!picks || !bytes_of_.contains(op.inputs[0])) return std::nullopt;
    Tensor bytes = graph_.output(op);
    bytes.element = i8;
    bytes.scales = scales_behind(op.inputs[0]);
    op.inputs[0] = bytes_of_.at(op.inputs[0]);
    const TensorId floats = std::exchange(op.outputs[0], graph_.add(std::move(bytes)));
    return Operator{B::dequantize, op.outputs, {}, {floats}};
  }

  void compute_on_bytes(Operator& op) {
    Operator* quantize = readers_[op.outputs[0]];
    if (quantize == nullptr || quantize->builtin != B::quantize) return;
    const bool all_are_data = is_among(op.builtin, {B::add, B::sub, B::mul, B::concatenation});
    const std::span data = std::span(op.inputs).first(all_are_data ? op.inputs.size() : 1);
    if (!std::ranges::all_of(data, [&](TensorId id) { return bytes_of_.contains(id); })) return;
    const auto is_alike = [&](TensorId id) {
      return scales_behind(id) == graph_.output(*quantize).scales;
    };
    const bool has_kernel =
        is_among(op.builtin, {B::concatenation, B::average_pool_2d})
            ? std::ranges::all_of(data, is_alike)
            : all_are_data || op.builtin == B::mean || (is_product(op) && convert_parameters(op));
    if (!has_kernel) return;
    for (TensorId& id : data) id = bytes_of_.at(id);
    absorb(op, *quantize);
  }

  bool convert_parameters(Operator& product) {
    const std::optional<Tensor> weights = integer_weights(product, graph_);
    if (!weights || !is_balanced(*weights->data)) return false;
    const std::optional<Tensor> bias = integer_bias(
        graph_.input(product, 2), scales_behind(product.inputs[0]).scales[0], *weights->scales);
    if (!bias) return false;
    product.inputs[1] = graph_.add(*weights);
    product.inputs[2] = graph_.add(*bias);
    return true;
  }

  Subgraph& graph_;
  std::vector<Operator*> readers_;
  std::map<TensorId, TensorId> bytes_of_;
  std::map<TensorId, TensorId> same_as_;
};

/// Returns a constant as float16, if that is exact and it is large enough to be worth a DEQUANTIZE.
std::optional<Tensor> as_halves(const Tensor& tensor) {
  constexpr int64_t fewest = 256;
  const auto are_halves = [](std::span<const std::byte> piece) {
    const std::span values(reinterpret_cast<const float*>(piece.data()),
                           piece.size() / sizeof(float));
    return std::ranges::all_of(values, is_f16);
  };
  if (!tensor.data || tensor.element != f32 || tensor.data->count() < fewest) return std::nullopt;
  // A view of the source may be unaligned, which the pieces of a recipe never are.
  const Constant floats = Constant::derived(
      f32, tensor.data->shape(), [source = *tensor.data](int64_t first, int64_t count, void* out) {
        source.read(first, count, out);
      });
  if (!is_f16(static_cast<float>(floats.real(0))) || !floats.all_pieces(are_halves))
    return std::nullopt;
  Tensor halves = tensor;
  halves.element = f16;
  halves.data =
      Constant::derived(f16, floats.shape(), [floats](int64_t first, int64_t count, void* out) {
        std::vector<float> values(count);
        floats.read(first, count, values.data());
        std::ranges::transform(values, static_cast<uint16_t*>(out), f16_bits);
      });
  return halves;
}

}  // namespace

void fuse_activations(Subgraph& graph) {
  static const std::map<Builtin, FusedActivation> clamps = {
      {B::relu, FusedActivation::relu},
      {B::relu6, FusedActivation::relu6},
      {B::relu_n1_to_1, FusedActivation::relu_n1_to_1}};
  const std::vector<Operator*> readers = only_readers(graph);
  for (Operator& op : graph.operators) {
    if (!is_among(op.builtin, {B::add, B::sub, B::mul}) && !is_product(op)) continue;
    Operator* reader = readers[op.outputs[0]];
    if (reader == nullptr || !clamps.contains(reader->builtin) ||
        op.options.integer("activation") != 0) {
      continue;
    }
    op.options.set({"activation", clamps.at(reader->builtin)});
    absorb(op, *reader);
  }
  graph.prune();
}

void fuse_quantization(Subgraph& graph) {
  IntegerFuser(graph).run();
  graph.prune();
}

void narrow_constants(Subgraph& graph, bool hybrid) {
  std::vector<Operator> operators;
  for (Operator& op : graph.operators) {
    const bool is_grouped =
        op.builtin == B::conv_2d && graph.input(op, 0).shape[3] != graph.input(op, 1).shape[3];
    if (hybrid && is_among(op.builtin, {B::conv_2d, B::fully_connected}) && !is_grouped) {
      if (std::optional<Tensor> weights = integer_weights(op, graph)) {
        op.inputs[1] = graph.add(*std::move(weights));
        op.options.set({"asymmetric_inputs", true});
      }
    }
    const size_t index = op.builtin == B::gather ? 0 : 1;
    if (is_product(op) || is_among(op.builtin, {B::gather, B::transpose_conv, B::batch_matmul})) {
      std::optional<Tensor> narrow = as_bytes(graph.input(op, index));
      if (!narrow) narrow = as_halves(graph.input(op, index));
      if (narrow) {
        graph.tensors[op.inputs[index]].data.reset();
        operators.push_back(
            {B::dequantize, {graph.add(*std::move(narrow))}, {}, {op.inputs[index]}});
      }
    }
  }
  // They go first, since other operators may read the same constants.
  std::ranges::move(graph.operators, std::back_inserter(operators));
  graph.operators = std::move(operators);
  graph.prune();
}

}  // namespace pith::litert

#include "converter/litert/fusion.h"

#include <algorithm>

#include "converter/litert/integers/constants.h"
#include "converter/weights/half_floats.h"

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
  const std::vector<Operator*> readers = only_readers(graph);
  for (Operator& op : graph.operators) {
    if (!is_among(op.builtin, {B::add, B::sub, B::mul}) && !is_product(op)) continue;
    Operator* reader = readers[op.outputs[0]];
    const std::optional<Clamp> clamp = reader != nullptr ? clamp_of(reader->builtin) : std::nullopt;
    if (!clamp || op.options.integer("activation") != 0) continue;
    op.options.set({"activation", clamp->activation});
    absorb(op, *reader);
  }
  graph.prune();
}

void narrow_constants(Subgraph& graph, bool hybrid) {
  std::vector<Operator> operators;
  for (Operator& op : graph.operators) {
    const bool is_grouped =
        op.builtin == B::conv_2d && graph.input(op, 0).shape[3] != graph.input(op, 1).shape[3];
    if (hybrid && is_among(op.builtin, {B::conv_2d, B::fully_connected}) && !is_grouped) {
      if (std::optional<Tensor> weights = symmetric_weights(op, graph)) {
        op.inputs[1] = graph.add(*std::move(weights));
        op.options.set({"asymmetric_inputs", true});
      }
    }
    const size_t index = op.builtin == B::gather ? 0 : 1;
    if (is_product(op) || is_among(op.builtin, {B::gather, B::transpose_conv, B::batch_matmul})) {
      std::optional<Tensor> narrow = stored_bytes(graph.input(op, index));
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

#include "converter/litert/fusion.h"

#include <utility>

#include "converter/litert/model/dataflow.h"

namespace pith::litert {
namespace {

using B = Builtin;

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
  std::swap(op.outputs, reader.outputs);
  reader.has_effect = false;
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

}  // namespace pith::litert

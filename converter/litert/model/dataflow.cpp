#include "converter/litert/model/dataflow.h"

#include <algorithm>

namespace pith::litert {

Dataflow::Dataflow(const Subgraph& graph)
    : graph_(graph), producers_(graph.tensors.size()), readers_(graph.tensors.size()) {
  for (const Operator& op : graph.operators) {
    for (const TensorId id : op.inputs) readers_[id].push_back(&op);
    for (const TensorId id : op.outputs) producers_[id] = &op;
  }
}

const Operator* Dataflow::producer(TensorId id) const {
  return id < std::ssize(producers_) ? producers_[id] : nullptr;
}

const Operator* Dataflow::producer(TensorId id, Builtin builtin) const {
  const Operator* op = producer(id);
  return op != nullptr && op->builtin == builtin ? op : nullptr;
}

std::span<const Operator* const> Dataflow::readers(TensorId id) const {
  if (id >= std::ssize(readers_)) return {};
  return readers_[id];
}

const Operator* Dataflow::only_reader(TensorId id) const {
  return readers(id).size() == 1 && !is_output(id) ? readers(id)[0] : nullptr;
}

bool Dataflow::is_output(TensorId id) const { return std::ranges::count(graph_.outputs, id) > 0; }

const Tensor* Dataflow::narrow_source(TensorId id) const {
  const Operator* widening = producer(id, Builtin::dequantize);
  if (widening == nullptr || !graph_.input(*widening, 0).data) return nullptr;
  return &graph_.input(*widening, 0);
}

std::vector<int64_t> integers_of(const Tensor& tensor) {
  const bool is_index = tensor.element == ElementType::i32 || tensor.element == ElementType::i64;
  return tensor.data && is_index ? tensor.data->integers() : std::vector<int64_t>();
}

int64_t count_of(const Tensor& tensor) {
  // The sizes of a damaged file may overflow.
  uint64_t count = 1;
  for (const int32_t size : tensor.shape) count *= size;
  return static_cast<int64_t>(count);
}

}  // namespace pith::litert

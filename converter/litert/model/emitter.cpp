#include "converter/litert/model/emitter.h"

#include <algorithm>

namespace pith::litert {

Tensor blank(ElementType element, const Sizes& signature, std::string name) {
  Sizes example = signature;
  std::ranges::replace(example, -1, 1);
  return {std::move(name), element, std::move(example), signature};
}

TensorId Emitter::words(const std::vector<int64_t>& numbers) {
  return constant(Constant::of_integers(ElementType::i32, {std::ssize(numbers)}, numbers));
}

TensorId Emitter::like(TensorId id) {
  Tensor tensor = graph_.tensors[id];
  tensor.data.reset();
  // An app may look for a port by its name.
  if (std::ranges::count(graph_.inputs, id) + std::ranges::count(graph_.outputs, id) > 0) {
    tensor.name += " (inner)";
  }
  return graph_.add(std::move(tensor));
}

TensorId Emitter::like(TensorId id, const Sizes& shape) {
  const TensorId fresh = like(id);
  graph_.tensors[fresh].shape = graph_.tensors[fresh].signature = shape;
  return fresh;
}

TensorId Emitter::emit(Operator op, Tensor result) {
  op.outputs = {graph_.add(std::move(result))};
  return list_.emplace_back(std::move(op)).outputs[0];
}

TensorId Emitter::emit_like(Operator op, TensorId model, ElementType element) {
  const TensorId result = like(model);
  graph_.tensors[result].element = element;
  graph_.tensors[result].scales.reset();
  op.outputs = {result};
  emit(std::move(op));
  return result;
}

TensorId Emitter::emit_reshape(TensorId from, TensorId to) {
  const Sizes& sizes = graph_.tensors[to].signature;
  const std::vector<int64_t> target(sizes.begin(), sizes.end());
  // An empty constant has no bytes, and would pass for a value that is yet to be computed.
  if (target.empty()) {
    emit({Builtin::reshape, {from}, {{"shape", target}}, {to}});
  } else {
    emit({Builtin::reshape, {from, words(target)}, {}, {to}});
  }
  return to;
}

void Emitter::emit_in_shape(Operator op, const Sizes& shape) {
  const TensorId result = op.outputs[0];
  if (graph_.tensors[result].shape == shape) return emit(std::move(op));
  const TensorId inner = op.outputs[0] = like(result, shape);
  emit(std::move(op));
  emit_reshape(inner, result);
}

}  // namespace pith::litert

#include "converter/litert/gpu_forms/splice.h"

#include <algorithm>

namespace pith::litert {
namespace {

Sizes permuted(const Sizes& sizes, std::span<const int64_t> permutation) {
  Sizes result;
  for (const int64_t axis : permutation) result.push_back(sizes[axis]);
  return result;
}

}  // namespace

TensorId Splice::words(const std::vector<int64_t>& numbers) {
  return constant(Constant::of_integers(ElementType::i32, {std::ssize(numbers)}, numbers));
}

TensorId Splice::like(TensorId id) {
  Tensor tensor = graph_.tensors[id];
  tensor.data.reset();
  // An app may look for a port by its name.
  if (flow_.is_output(id) || std::ranges::count(graph_.inputs, id) > 0) tensor.name += " (inner)";
  return graph_.add(std::move(tensor));
}

TensorId Splice::like(TensorId id, const Sizes& shape) {
  const TensorId fresh = like(id);
  graph_.tensors[fresh].shape = graph_.tensors[fresh].signature = shape;
  return fresh;
}

TensorId Splice::stored(TensorId id) const {
  const Tensor* narrow = flow_.narrow_source(id);
  return narrow != nullptr && !narrow->blocks ? flow_.producer(id)->inputs[0] : id;
}

TensorId Splice::restored(TensorId id, Tensor changed) {
  changed.signature = changed.shape;
  const TensorId fresh = graph_.add(std::move(changed));
  if (stored(id) == id) return fresh;
  const TensorId wide = like(id, shape(fresh));
  emit({Builtin::dequantize, {fresh}, {}, {wide}});
  return wide;
}

TensorId Splice::reshaped(TensorId id, const Sizes& shape) {
  if (graph_.tensors[id].shape == shape) return id;
  Tensor source = graph_.tensors[stored(id)];
  if (!source.data) {
    const TensorId result = like(id, shape);
    emit_reshape(id, result);
    return result;
  }
  // Scales by channel are those of weights, which only gain or lose ones in front.
  if (source.scales && source.scales->scales.size() > 1) {
    source.scales->axis += static_cast<int32_t>(std::ssize(shape) - std::ssize(source.shape));
  }
  Shape sizes;
  for (const int32_t size : shape) sizes.push_back(size);
  source.data = source.data->reshaped(sizes);
  source.shape = shape;
  return restored(id, std::move(source));
}

TensorId Splice::transposed(TensorId id, std::vector<int64_t> permutation) {
  if (Tensor source = graph_.tensors[stored(id)]; source.data) {
    if (source.scales && source.scales->scales.size() > 1) {
      source.scales->axis = static_cast<int32_t>(
          std::ranges::find(permutation, source.scales->axis) - permutation.begin());
    }
    source.data = source.data->transposed(permutation);
    source.shape = permuted(source.shape, permutation);
    return restored(id, std::move(source));
  }
  const TensorId result = like(id);
  Tensor& tensor = graph_.tensors[result];
  tensor.shape = permuted(tensor.shape, permutation);
  tensor.signature = permuted(tensor.signature, permutation);
  if (const Operator* earlier = flow_.producer(id, Builtin::transpose)) {
    const std::vector<int64_t> first = integers_of(graph_.input(*earlier, 1));
    for (int64_t& axis : permutation) axis = first[axis];
    id = earlier->inputs[0];
    if (std::ranges::is_sorted(permutation)) return id;
  }
  emit({Builtin::transpose, {id, words(permutation)}, {}, {result}});
  return result;
}

void Splice::emit_reshape(TensorId from, TensorId to) {
  const Sizes sizes = shape(to);
  const std::vector<int64_t> target(sizes.begin(), sizes.end());
  // An empty constant has no bytes, and would pass for a value that is yet to be computed.
  if (target.empty()) return emit({Builtin::reshape, {from}, {{"shape", target}}, {to}});
  emit({Builtin::reshape, {from, words(target)}, {}, {to}});
}

void Splice::emit_in_shape(Operator op, const Sizes& shape) {
  const TensorId result = op.outputs[0];
  if (graph_.tensors[result].shape == shape) return emit(std::move(op));
  const TensorId inner = op.outputs[0] = like(result, shape);
  emit(std::move(op));
  emit_reshape(inner, result);
}

bool apply(Form form, Subgraph& graph) {
  const Dataflow flow(graph);
  std::vector<Operator> operators;
  bool has_changed = false;
  const size_t old_tensors = graph.tensors.size();
  for (const Operator& op : graph.operators) {
    Splice splice(graph, flow);
    if (op.outputs.size() == 1) form(op, splice);
    has_changed |= !splice.operators.empty();
    if (splice.operators.empty()) splice.emit(op);
    splice.operators.back().has_effect = op.has_effect;
    std::ranges::move(splice.operators, std::back_inserter(operators));
  }
  if (has_changed) graph.operators = std::move(operators);
  if (has_changed || graph.tensors.size() > old_tensors) graph.prune();
  return has_changed;
}

Sizes with_rank(Sizes shape, size_t rank) {
  if (shape.size() < rank) shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

}  // namespace pith::litert

#include "converter/litert/model/splice.h"

#include <algorithm>
#include <numeric>

#include "optimizer/rules/axes.h"

namespace pith::litert {
namespace {

/// Returns the axis along which a constant's scales run in another shape, unless that shape splits
/// it or joins it to another.
std::optional<int32_t> scaled_axis_in(const Sizes& shape, const Tensor& tensor) {
  if (tensor.blocks) return std::nullopt;
  if (!tensor.scales || tensor.scales->scales.size() == 1) return 0;
  const auto before = [](const Sizes& sizes, int32_t axis) {
    return std::reduce(sizes.begin(), sizes.begin() + axis, int64_t{1}, std::multiplies());
  };
  const int32_t old = tensor.scales->axis;
  for (int32_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == tensor.shape[old] && before(shape, axis) == before(tensor.shape, old)) {
      return axis;
    }
  }
  return std::nullopt;
}

}  // namespace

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
  const std::optional<int32_t> axis = scaled_axis_in(shape, source);
  if (!source.data || !axis) return emit_reshape(id, like(id, shape));
  if (source.scales) source.scales->axis = *axis;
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
    permutation = permuted(integers_of(graph_.input(*earlier, 1)), permutation);
    id = earlier->inputs[0];
    if (std::ranges::is_sorted(permutation)) return id;
  }
  emit({Builtin::transpose, {id, words(permutation)}, {}, {result}});
  return result;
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

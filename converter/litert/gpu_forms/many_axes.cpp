// Operators whose axes are too many for the delegate, although none has just one entry. Neighbours
// that the operator treats alike can be one axis.
#include <algorithm>

#include "converter/litert/delegates/gpu.h"
#include "converter/litert/gpu_forms/forms.h"

namespace pith::litert {
namespace {

using enum Builtin;

constexpr size_t most_axes = 4;

}  // namespace

void cut_first(const Operator& op, Splice& splice) {
  const Dataflow& flow = splice.flow();
  if (op.builtin != slice || splice.shape(op.inputs[0]).size() <= most_axes) return;
  const Operator* turn = flow.producer(op.inputs[0], transpose);
  // If the slices share out the tensor, the transposes together copy no more than the one did.
  int64_t cut = 0;
  for (const Operator* reader : flow.readers(op.inputs[0])) {
    if (reader->builtin != slice) return;
    cut += count_of(flow[reader->outputs[0]]);
  }
  if (turn == nullptr || flow.is_output(op.inputs[0]) || cut > count_of(flow[op.inputs[0]])) return;

  const std::vector<int64_t> permutation = integers_of(flow[turn->inputs[1]]);
  const std::vector<int64_t> turned_starts = integers_of(flow[op.inputs[1]]);
  const Sizes result = splice.shape(op.outputs[0]);
  std::vector<int64_t> starts(result.size());
  Sizes sizes(result.size());
  for (size_t axis = 0; axis < result.size(); ++axis) {
    starts[permutation[axis]] = turned_starts[axis];
    sizes[permutation[axis]] = result[axis];
  }
  const TensorId part = splice.like(op.outputs[0], sizes);
  splice.emit({slice,
               {turn->inputs[0], splice.words(starts), splice.words({sizes.begin(), sizes.end()})},
               {},
               {part}});
  splice.emit({transpose, {part, turn->inputs[1]}, {}, op.outputs});
}

void merge_uncut_axes(const Operator& op, Splice& splice) {
  if (op.builtin != slice || splice.shape(op.inputs[0]).size() <= most_axes) return;
  const Sizes given = splice.shape(op.inputs[0]);
  const Sizes cut = splice.shape(op.outputs[0]);
  const std::vector<int64_t> old_starts = integers_of(splice[op.inputs[1]]);
  Sizes whole = {1};
  Sizes sizes = {1};
  std::vector<int64_t> starts = {0};
  for (size_t axis = 0; axis < given.size(); ++axis) {
    if (cut[axis] == given[axis]) {
      whole.back() *= given[axis];
      sizes.back() *= given[axis];
      starts.back() *= given[axis];
    } else {
      whole.push_back(given[axis]);
      sizes.push_back(cut[axis]);
      starts.push_back(old_starts[axis]);
    }
  }
  if (whole.size() > most_axes) return;
  splice.emit_in_shape({slice,
                        {splice.reshaped(op.inputs[0], whole), splice.words(starts),
                         splice.words({sizes.begin(), sizes.end()})},
                        {},
                        op.outputs},
                       sizes);
}

void merge_broadcast_axes(const Operator& op, Splice& splice) {
  const Dataflow& flow = splice.flow();
  const Sizes result = splice.shape(op.outputs[0]);
  const bool is_elementwise = is_unary_on_gpu(op.builtin) || is_binary_on_gpu(op.builtin);
  const auto has_plain_floats = [&](TensorId id) {
    return flow[id].element == ElementType::f32 && flow.narrow_source(id) == nullptr;
  };
  if (!is_elementwise || result.size() < most_axes || verdict_on_gpu(op, flow).runs() ||
      !std::ranges::all_of(op.inputs, has_plain_floats) || !has_plain_floats(op.outputs[0])) {
    return;
  }

  // The last row is for the result.
  std::vector<Sizes> given;
  for (const TensorId id : op.inputs) given.push_back(with_rank(splice.shape(id), result.size()));
  given.push_back(result);
  std::vector<Sizes> merged(given.size());
  for (size_t axis = 0; axis < result.size(); ++axis) {
    if (result[axis] == 1) continue;
    bool joins = !merged[0].empty();
    for (size_t row = 0; joins && row < given.size(); ++row) {
      joins = (merged[row].back() == 1) == (given[row][axis] == 1);
    }
    for (size_t row = 0; row < given.size(); ++row) {
      if (!joins) merged[row].push_back(1);
      merged[row].back() *= given[row][axis];
    }
  }

  Operator flat = op;
  for (size_t index = 0; index < op.inputs.size(); ++index) {
    flat.inputs[index] =
        index > 0 && op.inputs[index] == op.inputs[0]
            ? flat.inputs[0]
            : splice.reshaped(op.inputs[index], with_rank(merged[index], most_axes));
  }
  const size_t place = splice.operators.size();
  splice.emit_in_shape(std::move(flat), with_rank(merged.back(), most_axes));
  if (!verdict_on_gpu(splice.operators[place], flow).runs()) splice.operators.clear();
}

}  // namespace pith::litert

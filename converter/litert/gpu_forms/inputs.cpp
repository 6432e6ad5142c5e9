// Inputs of integers: masks and pixels. The sooner they are floats, the more the delegate takes.
#include <algorithm>

#include "converter/litert/gpu_forms/forms.h"
#include "converter/litert/model/grid.h"

namespace pith::litert {
namespace {

using enum ElementType;
using enum Builtin;

bool casts_to_floats(const Operator& op, const Dataflow& flow) {
  return op.builtin == cast && flow[op.outputs[0]].element == f32;
}

}  // namespace

void cast_first(const Operator& op, Splice& splice) {
  const Dataflow& flow = splice.flow();
  if (!casts_to_floats(op, flow) || flow.only_reader(op.inputs[0]) == nullptr) return;
  const Operator* move = flow.producer(op.inputs[0]);
  if (move == nullptr || !is_among(move->builtin, {reshape, transpose, slice, strided_slice, gather,
                                                   broadcast_to, tile})) {
    return;
  }
  // Casting what the move drops must cost little, and a table stays as narrow as it is.
  const Tensor& source = flow[move->inputs[0]];
  if (source.data || count_of(source) > 2 * count_of(flow[op.inputs[0]])) return;
  Operator moved = *move;
  moved.inputs[0] = splice.like(op.outputs[0], splice.shape(move->inputs[0]));
  moved.outputs = op.outputs;
  splice.emit({cast, {move->inputs[0]}, {}, {moved.inputs[0]}});
  splice.emit(std::move(moved));
}

void dequantize_pixels(const Operator& op, Splice& splice) {
  const Dataflow& flow = splice.flow();
  if (!casts_to_floats(op, flow) || flow.only_reader(op.inputs[0]) == nullptr) return;
  Tensor& bytes = splice[op.inputs[0]];
  const bool is_input = std::ranges::count(flow.graph().inputs, op.inputs[0]) > 0;
  if (!is_input || !is_byte(bytes.element) || bytes.scales) return;
  bytes.scales = {{1}, {0}};
  splice.emit({dequantize, op.inputs, {}, op.outputs});
}

void pick_channels(const Operator& op, Splice& splice) {
  const Dataflow& flow = splice.flow();
  if (op.builtin != gather || op.options.integer("axis") != 3) return;
  // Only a finite number times zero is zero.
  const Operator* widening = flow.producer(op.inputs[0], dequantize);
  if (widening == nullptr || !is_byte(flow[widening->inputs[0]].element)) return;
  const Sizes image = splice.shape(op.inputs[0]);
  const std::vector<int64_t> picks = integers_of(flow[op.inputs[1]]);
  const int64_t count = std::ssize(picks);
  if (image.size() != 4 || splice.shape(op.outputs[0]).size() != 4 || count == 0) return;
  const int64_t depth = image[3];
  if (depth > 4 || count > 4 || std::ranges::max(picks) >= depth) return;

  std::vector<float> weights(count * depth);
  for (int64_t channel = 0; channel < count; ++channel)
    weights[channel * depth + picks[channel]] = 1;
  splice.emit({conv_2d,
               {op.inputs[0], splice.constant(Constant::of({count, 1, 1, depth}, weights)),
                splice.constant(Constant::of({count}, std::vector<float>(count)))},
               {{"stride_h", 1}, {"stride_w", 1}, {"dilation_h", 1}, {"dilation_w", 1}},
               op.outputs});
}

}  // namespace pith::litert

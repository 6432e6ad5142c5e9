// Small changes to an operator's operands, which let the delegate run it or else keep it off.
#include <algorithm>

#include "converter/litert/delegates/gpu.h"
#include "converter/litert/gpu_forms/forms.h"

namespace pith::litert {
namespace {

using enum ElementType;
using enum Builtin;

/// The delegate's check declines any tensor of this rank, and LiteRT's kernels take it.
constexpr size_t declined_rank = 5;
/// A slope for each of more channels is not worth its bytes in the file.
constexpr int32_t most_slopes = 1 << 14;

bool is_harmful(const Operator& op, const Dataflow& flow) {
  const Verdict verdict = verdict_on_gpu(op, flow);
  return verdict.is_picked() && !verdict.runs();
}

/// Has the operator's result pass through two reshapes, by way of `detour`.
void emit_with_detour(Operator op, const Sizes& detour, Splice& splice) {
  const TensorId result = op.outputs[0];
  const TensorId inner = op.outputs[0] = splice.like(result);
  splice.emit(std::move(op));
  splice.emit_reshape(splice.reshaped(inner, detour), result);
}

Operator with_whole_operands(Operator op, Splice& splice) {
  const Sizes shape = splice.shape(op.outputs[0]);
  for (TensorId& id : op.inputs) {
    if (count_of(splice[id]) == count_of(splice[op.outputs[0]])) continue;
    const TensorId whole = splice.like(id, shape);
    splice.emit({broadcast_to, {id, splice.words({shape.begin(), shape.end()})}, {}, {whole}});
    id = whole;
  }
  return op;
}

/// The check declines indices of i64.
void widen_indices(Operator op, Splice& splice) {
  const TensorId narrow = op.inputs[1];
  if (const std::optional<Constant> indices = splice[narrow].data) {
    op.inputs[1] = splice.constant(Constant::of(indices->shape(), indices->integers()));
  } else {
    op.inputs[1] = splice.like(narrow);
    splice[op.inputs[1]].element = i64;
    splice.emit({cast, {narrow}, {}, {op.inputs[1]}});
  }
  splice.emit(std::move(op));
}

/// The check declines a DEQUANTIZE with a scale for each channel, so the one scale is repeated.
void repeat_scale(Operator op, Splice& splice) {
  const Tensor bytes = splice[op.inputs[0]];
  const auto cost = [](int32_t size) { return size > 1 ? size : INT32_MAX; };
  const auto shortest = std::ranges::min_element(bytes.shape, {}, cost);
  if (bytes.element != i8 || !bytes.scales || count_of(bytes) == 1) return;
  op.inputs[0] = splice.like(op.inputs[0]);
  splice[op.inputs[0]].data = bytes.data;
  splice[op.inputs[0]].scales = {std::vector(*shortest, bytes.scales->scales[0]),
                                 std::vector(*shortest, bytes.scales->zero_points[0]),
                                 static_cast<int32_t>(shortest - bytes.shape.begin())};
  splice.emit(std::move(op));
}

/// XNNPACK runs both as one convolution with a group for each channel.
void convolve_in_groups(Operator op, Splice& splice) {
  const TensorId taps = op.inputs[1];
  if (splice[taps].element != f32 || !is_constant_on_gpu(taps, splice.flow())) return;
  op.builtin = conv_2d;
  op.inputs[1] = splice.transposed(taps, {3, 1, 2, 0});
  splice.emit(std::move(op));
}

}  // namespace

void order_sum(const Operator& op, Splice& splice) {
  if (op.builtin != add || !is_harmful(op, splice.flow())) return;
  const Dataflow& flow = splice.flow();
  const auto is_whole = [&](TensorId id) {
    return !flow[id].data && count_of(flow[id]) == count_of(flow[op.outputs[0]]);
  };
  if (is_whole(op.inputs[0])) return;
  Operator sum = op;
  if (is_whole(op.inputs[1]) || flow[op.inputs[0]].data) std::swap(sum.inputs[0], sum.inputs[1]);
  if (is_whole(op.inputs[1])) return splice.emit(std::move(sum));

  const TensorId term = sum.inputs[1];
  if (flow[term].element != f32) return;
  if (const std::optional<Constant> values = flow[term].data) {
    const auto negate = [](std::span<const Constant> pieces) {
      std::vector<double> numbers = pieces[0].reals();
      for (double& number : numbers) number = -number;
      return Constant::of_reals(f32, pieces[0].shape(), numbers);
    };
    sum.inputs[1] = splice.constant(Constant::mapped(f32, {*values}, negate));
  } else {
    sum.inputs[1] = splice.like(term);
    splice.emit({neg, {term}, {}, {sum.inputs[1]}});
  }
  sum.builtin = sub;
  splice.emit(std::move(sum));
}

void spread_slope(const Operator& op, Splice& splice) {
  if (!is_among(op.builtin, {prelu, leaky_relu}) || !is_harmful(op, splice.flow())) return;
  const std::optional<Constant> slope = op.builtin == prelu
                                            ? splice[op.inputs[1]].data
                                            : Constant::of<float>({}, {op.options.real("alpha")});
  if (splice[op.inputs[0]].element != f32 || !slope || slope->count() != 1) return;
  // The delegate takes a vector for a batch.
  const Sizes result = splice.shape(op.outputs[0]);
  const Sizes shape = with_rank(result, std::max<size_t>(result.size(), 2));
  if (shape.back() > most_slopes) return;
  const TensorId x = splice.reshaped(op.inputs[0], shape);
  const TensorId slopes = splice.constant(slope->reshaped({}).broadcast({shape.back()}));
  splice.emit_in_shape({prelu, {x, slopes}, {}, op.outputs}, shape);
}

void slice_instead(const Operator& op, Splice& splice) {
  if (op.builtin != gather || splice[op.inputs[0]].element != f32) return;
  const std::vector<int64_t> indices = integers_of(splice[op.inputs[1]]);
  Sizes cut = splice.shape(op.inputs[0]);
  const int64_t axis = op.options.integer("axis");
  if (indices.size() != 1 || indices[0] >= cut[axis] || cut.size() > info(slice).rank) return;
  std::vector<int64_t> starts(cut.size());
  starts[axis] = indices[0];
  cut[axis] = 1;
  const TensorId sizes = splice.words({cut.begin(), cut.end()});
  splice.emit_in_shape({slice, {op.inputs[0], splice.words(starts), sizes}, {}, op.outputs}, cut);
}

void tile_instead(const Operator& op, Splice& splice) {
  if (op.builtin != broadcast_to) return;
  const Sizes result = splice.shape(op.outputs[0]);
  const Tensor& x = splice[op.inputs[0]];
  const Sizes given = with_rank(x.shape, result.size());
  if (x.element != f32 || x.data || result.empty() || result.size() > 4) return;
  std::vector<int64_t> repeats;
  for (size_t axis = 0; axis < result.size(); ++axis) {
    repeats.push_back(result[axis] / std::max(given[axis], 1));
  }
  splice.emit(
      {tile, {splice.reshaped(op.inputs[0], given), splice.words(repeats)}, {}, op.outputs});
}

void separate_border(const Operator& op, Splice& splice) {
  if (!is_among(op.builtin, {pad, padv2}) || !is_harmful(op, splice.flow())) return;
  const Sizes image = splice.shape(op.outputs[0]);
  Operator alone = op;
  alone.outputs[0] = splice.like(op.outputs[0]);
  if (image.size() != 4 || !verdict_on_gpu(alone, splice.flow()).runs()) return;
  // The delegate would drop a reshape that changes nothing.
  Sizes detour = {image[0], image[2], image[1], image[3]};
  if (detour == image) detour = {image[1], image[0], image[2], image[3]};
  if (detour == image) detour = {1, image[0] * image[1], image[2], image[3]};
  emit_with_detour(op, detour, splice);
}

void keep_off(const Operator& op, Splice& splice) {
  if (!is_harmful(op, splice.flow())) return;
  const Sizes result = splice.shape(op.outputs[0]);
  if (op.builtin == gather) return widen_indices(op, splice);
  if (op.builtin == depthwise_conv_2d) return convolve_in_groups(op, splice);
  if (op.builtin == dequantize && splice[op.inputs[0]].data) return repeat_scale(op, splice);
  // The check declines a comparison whose reader is a reshape.
  if (is_comparison(op.builtin))
    return emit_with_detour(op, with_rank(result, declined_rank), splice);
  if (op.builtin != reshape) {
    // On five axes, older kernels for these abort at a broadcast.
    const bool must_be_whole = is_among(op.builtin, {floor_mod, pow, prelu, logical_and});
    if (!emit_at_rank(must_be_whole ? with_whole_operands(op, splice) : op, declined_rank,
                      splice)) {
      splice.operators.clear();
    }
    return;
  }
  splice.emit_reshape(splice.reshaped(op.inputs[0], with_rank(result, declined_rank)),
                      op.outputs[0]);
}

}  // namespace pith::litert

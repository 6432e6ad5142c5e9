// The delegate's BATCH_MATMUL multiplies two computed batches of equal length, as they lie.
#include <algorithm>
#include <numeric>

#include "converter/litert/delegates/gpu.h"
#include "converter/litert/gpu_forms/forms.h"

namespace pith::litert {
namespace {

using enum Builtin;

constexpr std::array<std::string_view, 2> transposing = {"transpose_a", "transpose_b"};

std::vector<int64_t> swapping_last_axes(size_t rank) {
  std::vector<int64_t> permutation(rank);
  std::iota(permutation.begin(), permutation.end(), 0);
  std::swap(permutation[rank - 2], permutation[rank - 1]);
  return permutation;
}

TensorId flipped(TensorId id, Splice& splice) {
  return splice.transposed(id, swapping_last_axes(splice.shape(id).size()));
}

bool is_one_matrix(const Tensor& tensor) {
  return std::all_of(tensor.shape.begin(), tensor.shape.end() - 2,
                     [](int32_t n) { return n == 1; });
}

/// Whether a TRANSPOSE of this operand costs little beside the product. That is not so for the keys
/// of a long cache, which a few queries read just once.
bool is_cheap_to_flip(const Operator& product, size_t side, const Dataflow& flow) {
  constexpr int64_t small = 1 << 14;
  constexpr int32_t enough_uses = 64;
  const TensorId id = product.inputs[side];
  if (flow.producer(id, transpose) != nullptr && flow.only_reader(id) != nullptr) return true;
  if (flow[id].is_dynamic()) return false;
  const std::vector<int32_t>& result = flow[product.outputs[0]].signature;
  return count_of(flow[id]) <= small || result[result.size() - 1 - side] >= enough_uses;
}

/// Whether these are weights of 4 bits or in blocks, which the delegate never takes. XNNPACK takes
/// them only in a BATCH_MATMUL, and a TRANSPOSE would copy them in each run.
bool is_unpacked_weight(TensorId id, const Dataflow& flow) {
  if (const Tensor* narrow = flow.narrow_source(id)) return info(narrow->element).bits < 8;
  const Operator* step = flow.producer(id);
  while (step != nullptr && is_among(step->builtin, {slice, reshape, add, mul, sub})) {
    const Tensor* narrow = flow.narrow_source(step->inputs[0]);
    if (narrow != nullptr) return narrow->scales.has_value();
    step = flow.producer(step->inputs[0]);
  }
  return false;
}

}  // namespace

void connect_fully(const Operator& op, Splice& splice) {
  if (op.builtin != batch_matmul || splice[op.outputs[0]].element != ElementType::f32) return;
  const Dataflow& flow = splice.flow();
  if (is_unpacked_weight(op.inputs[1], flow)) return;
  const auto is_matrix = [&](TensorId id) {
    return (flow[id].data || flow.narrow_source(id) != nullptr) && is_one_matrix(flow[id]);
  };
  const bool is_left = is_matrix(op.inputs[0]);
  if (is_left == is_matrix(op.inputs[1])) return;

  // FULLY_CONNECTED sums along the last axis of both operands, and W x is (x' W')'.
  const auto summing_last = [&](size_t side, TensorId id) {
    return op.options.flag(transposing[side]) == (side == 1) ? id : flipped(id, splice);
  };
  const size_t side = is_left ? 0 : 1;
  const Sizes given = splice.shape(op.inputs[side]);
  const TensorId weights =
      summing_last(side, splice.reshaped(op.inputs[side], Sizes(given.end() - 2, given.end())));
  const TensorId x = summing_last(1 - side, op.inputs[1 - side]);
  Sizes shape = splice.shape(x);
  const int64_t outputs = shape.back() = splice.shape(weights)[0];
  const TensorId bias = splice.constant(Constant::of({outputs}, std::vector<float>(outputs)));
  Operator product = {
      fully_connected, {x, weights, bias}, {{"keep_axes", shape.size() != 2}}, op.outputs};
  if (!is_left) return splice.emit_in_shape(std::move(product), shape);

  const TensorId turned = product.outputs[0] = splice.like(op.outputs[0], shape);
  splice.emit(std::move(product));
  std::swap(shape[shape.size() - 2], shape.back());
  splice.emit_in_shape(
      {transpose, {turned, splice.words(swapping_last_axes(shape.size()))}, {}, op.outputs}, shape);
}

void unfold_transposes(const Operator& op, Splice& splice) {
  if (op.builtin != batch_matmul) return;
  const Dataflow& flow = splice.flow();
  if (is_unpacked_weight(op.inputs[1], flow)) return;
  std::vector<size_t> sides;
  for (const size_t side : {0, 1}) {
    if (!op.options.flag(transposing[side])) continue;
    if (!is_cheap_to_flip(op, side, flow)) return;
    sides.push_back(side);
  }
  if (sides.empty()) return;
  Operator upright = op;
  upright.options = {};
  for (const size_t side : sides) upright.inputs[side] = flipped(op.inputs[side], splice);
  splice.emit(std::move(upright));
}

void stack_rows(const Operator& op, Splice& splice) {
  if (op.builtin != batch_matmul || op.options.flag("transpose_a")) return;
  if (!is_one_matrix(splice[op.inputs[1]]) || is_one_matrix(splice[op.inputs[0]])) return;
  const auto as_rows = [&](TensorId id) {
    const int32_t columns = splice[id].shape.back();
    return Sizes{1, static_cast<int32_t>(count_of(splice[id]) / std::max(columns, 1)), columns};
  };
  Operator product = op;
  for (TensorId& id : product.inputs) id = splice.reshaped(id, as_rows(id));
  splice.emit_in_shape(std::move(product), as_rows(op.outputs[0]));
}

}  // namespace pith::litert

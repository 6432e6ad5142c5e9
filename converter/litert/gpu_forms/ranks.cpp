// The delegate reads a tensor as it is only if it has four axes. Axes of one entry come and go for
// free, on XNNPACK too.
#include <algorithm>
#include <map>

#include "converter/litert/delegates/gpu.h"
#include "converter/litert/gpu_forms/forms.h"

namespace pith::litert {
namespace {

using enum Builtin;

bool is_reduction(Builtin builtin) {
  return is_among(builtin, {sum, mean, reduce_prod, reduce_min, reduce_max});
}

/// Some axes of a tensor, after new ones.
struct Axes {
  /// Returns the entries of the kept axes, after `fresh` for each new one.
  template <class T>
  std::vector<T> pick(const std::vector<T>& entries, T fresh) const {
    std::vector<T> picked(added, fresh);
    for (const int64_t axis : kept) picked.push_back(entries[axis]);
    return picked;
  }

  /// Returns the new numbers of those of the old axes that are kept.
  std::vector<int64_t> renumbered(const std::vector<int64_t>& old) const {
    std::vector<int64_t> numbers;
    for (const int64_t axis : old) {
      const auto place = std::ranges::find(kept, axis < 0 ? axis + old_rank : axis);
      if (place != kept.end()) numbers.push_back(added + (place - kept.begin()));
    }
    return numbers;
  }

  int64_t old_rank;
  int64_t added;
  std::vector<int64_t> kept;
};

/// The last two axes stay, since products and softmax speak of those.
std::optional<Axes> axes_for(const Sizes& shape, int64_t rank) {
  const int64_t old_rank = std::ssize(shape);
  Axes axes = {old_rank, std::max<int64_t>(rank - old_rank, 0)};
  int64_t surplus = old_rank - rank;
  for (int64_t axis = 0; axis < old_rank; ++axis) {
    const bool goes = surplus > 0 && shape[axis] == 1 && axis < old_rank - 2;
    goes ? void(--surplus) : axes.kept.push_back(axis);
  }
  return surplus > 0 ? std::nullopt : std::optional(axes);
}

/// Gives a strided slice bounds that lie within its axes, and no masks.
void bound_tightly(Operator& op, const Axes& axes, Splice& splice) {
  const Sizes given = splice.shape(op.inputs[0]);
  const Sizes cut = splice.shape(op.outputs[0]);
  std::vector<int64_t> starts = integers_of(splice[op.inputs[1]]);
  const std::vector<int64_t> steps = integers_of(splice[op.inputs[3]]);
  std::vector<int64_t> ends;
  for (size_t axis = 0; axis < given.size(); ++axis) {
    const int64_t size = given[axis];
    int64_t& start = starts[axis];
    start = std::clamp<int64_t>(start < 0 ? start + size : start, 0, size - 1);
    const int64_t end = start + (cut[axis] - 1) * steps[axis] + (steps[axis] > 0 ? 1 : -1);
    ends.push_back(end < 0 ? -size - 1 : end);
  }
  op.options = {};
  op.inputs[1] = splice.words(axes.pick<int64_t>(starts, 0));
  op.inputs[2] = splice.words(axes.pick<int64_t>(ends, 1));
  op.inputs[3] = splice.words(axes.pick<int64_t>(steps, 1));
}

TensorId pad_amounts(const std::vector<int64_t>& old, const Axes& axes, Splice& splice) {
  std::vector<int64_t> amounts(2 * axes.added);
  for (const int64_t axis : axes.kept)
    amounts.insert(amounts.end(), {old[2 * axis], old[2 * axis + 1]});
  return splice.constant(
      Constant::of_integers(ElementType::i32, {std::ssize(amounts) / 2, 2}, amounts));
}

/// Rewrites the operands and options that speak of axes, and finds the shape of the result.
std::optional<Sizes> fit_parameters(Operator& op, const Axes& axes, Splice& splice) {
  const auto numbers = [&](size_t operand) { return integers_of(splice[op.inputs[operand]]); };
  const Sizes result = splice.shape(op.outputs[0]);
  if (is_reduction(op.builtin) || op.builtin == transpose) {
    const Sizes given = axes.pick(splice.shape(op.inputs[0]), 1);
    std::vector<int64_t> named = axes.renumbered(numbers(1));
    if (named.empty()) return std::nullopt;
    Sizes shape = given;
    if (op.builtin == transpose) {
      for (int64_t axis = axes.added; axis-- > 0;) named.insert(named.begin(), axis);
      std::ranges::transform(named, shape.begin(), [&](int64_t axis) { return given[axis]; });
    } else {
      for (const int64_t axis : named) shape[axis] = 1;
      op.options.set({"keep_axes", true});
    }
    op.inputs[1] = splice.words(named);
    return shape;
  }
  switch (op.builtin) {
    case concatenation:
    case cumsum: {
      const std::vector<int64_t> named = axes.renumbered(
          op.builtin == cumsum ? numbers(1) : std::vector{op.options.integer("axis")});
      if (named.empty()) return std::nullopt;
      if (op.builtin == concatenation) op.options.set({"axis", named[0]});
      if (op.builtin == cumsum) op.inputs[1] = splice.words(named);
      break;
    }
    case slice:
      op.inputs[1] = splice.words(axes.pick<int64_t>(numbers(1), 0));
      op.inputs[2] = splice.words(axes.pick<int64_t>(numbers(2), 1));
      break;
    case strided_slice: bound_tightly(op, axes, splice); break;
    case tile: op.inputs[1] = splice.words(axes.pick<int64_t>(numbers(1), 1)); break;
    case pad:
    case padv2:
    case mirror_pad: op.inputs[1] = pad_amounts(numbers(1), axes, splice); break;
    case fully_connected: op.options.set({"keep_axes", true}); break;
    default: break;
  }
  return axes.pick(result, 1);
}

/// Returns how many operands, from the first, have the axes of the operator. It is 0 for an
/// operator that is bound to its rank.
size_t shaped_operands(const Operator& op) {
  if (is_binary_on_gpu(op.builtin) ||
      is_among(op.builtin, {select_v2, prelu, batch_matmul, concatenation})) {
    return op.inputs.size();
  }
  const bool has_one = is_unary_on_gpu(op.builtin) || is_reduction(op.builtin) ||
                       is_among(op.builtin, {softmax, cumsum, fully_connected, transpose, slice,
                                             strided_slice, tile, pad, padv2, mirror_pad});
  return has_one ? 1 : 0;
}

}  // namespace

std::optional<Operator> emit_at_rank(Operator op, size_t rank, Splice& splice) {
  const size_t operands = shaped_operands(op);
  if (operands == 0 || count_of(splice[op.outputs[0]]) == 0) return std::nullopt;
  const bool shrinks =
      is_reduction(op.builtin) || is_among(op.builtin, {transpose, slice, strided_slice});
  const std::optional<Axes> axes =
      axes_for(splice.shape(shrinks ? op.inputs[0] : op.outputs[0]), static_cast<int64_t>(rank));
  const std::optional<Sizes> shape = axes ? fit_parameters(op, *axes, splice) : std::nullopt;
  if (!shape) return std::nullopt;

  const bool broadcasts = is_binary_on_gpu(op.builtin) || op.builtin == select_v2;
  std::map<TensorId, TensorId> fitted;
  for (TensorId& id : std::span(op.inputs).first(operands)) {
    const bool is_number = broadcasts && splice[id].data && count_of(splice[id]) == 1;
    const bool stays_scalar = is_number && count_of(splice[op.outputs[0]]) > 1;
    const Sizes wanted =
        stays_scalar ? Sizes() : axes->pick(with_rank(splice.shape(id), axes->old_rank), 1);
    if (!fitted.contains(id)) fitted.emplace(id, splice.reshaped(id, wanted));
    id = fitted.at(id);
  }
  const size_t place = splice.operators.size();
  splice.emit_in_shape(std::move(op), *shape);
  return splice.operators[place];
}

void lift_scalars(const Operator& op, Splice& splice) {
  const auto is_scalar = [&](TensorId id) { return splice[id].shape.empty() && !splice[id].data; };
  if (is_reduction(op.builtin) && is_scalar(op.outputs[0]) && !is_scalar(op.inputs[0])) {
    Operator keeping = op;
    keeping.options.set({"keep_axes", true});
    return splice.emit_in_shape(keeping, Sizes(splice.shape(op.inputs[0]).size(), 1));
  }
  // Those that the delegate leaves go along, or reshapes would stay on both their sides.
  const bool is_elementwise =
      is_unary_on_gpu(op.builtin) || is_binary_on_gpu(op.builtin) ||
      is_among(op.builtin, {select_v2, ceil, round, logical_not, logical_or});
  if (!is_elementwise || std::ranges::none_of(op.inputs, is_scalar)) return;
  Operator lifted = op;
  for (TensorId& id : lifted.inputs) id = is_scalar(id) ? splice.reshaped(id, {1}) : id;
  splice.emit_in_shape(lifted, with_rank(splice.shape(op.outputs[0]), 1));
}

void use_four_axes(const Operator& op, Splice& splice) {
  const Dataflow& flow = splice.flow();
  const Verdict before = verdict_on_gpu(op, flow);
  // Weights must come straight from their DEQUANTIZE.
  if (before.runs() || flow.narrow_source(op.outputs[0]) != nullptr) return;
  const std::optional<Operator> fitted = emit_at_rank(op, 4, splice);
  // The delegate leaves a reshape of integers, so nothing would be gained by one.
  const auto moves_integers = [&](const Operator& each) {
    const Tensor& result = flow[each.outputs[0]];
    return each.builtin == reshape && result.element != ElementType::f32 && !result.scales &&
           movable_comparison(each.inputs[0], flow) == nullptr;
  };
  if (!fitted || !verdict_on_gpu(*fitted, flow).runs() ||
      (!before.is_picked() && std::ranges::any_of(splice.operators, moves_integers))) {
    splice.operators.clear();
  }
}

}  // namespace pith::litert

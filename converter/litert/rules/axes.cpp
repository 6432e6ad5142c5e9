// LiteRT's kernels take five or six axes. On more, an operator works on a view that has fewer.
#include "optimizer/rules/axes.h"

#include <algorithm>

#include "converter/litert/rules/families.h"

namespace pith::litert {
namespace {

constexpr int64_t most_sliced_axes = 5;
constexpr int64_t most_axes = 6;

/// Returns the view [all before, the axis, all after].
Formula around(const Formula& x, int64_t axis) {
  return x.reshape({x.count(0, axis), x.size(axis), x.count(axis + 1)});
}

/// Undoes `around(x, axis)` on a result, which may have changed or dropped that axis.
Formula unfolded(const Formula& y, const Formula& x, int64_t axis) {
  return y.reshape({x.shape(0, axis), y.shape(1, -1), x.shape(axis + 1)});
}

/// Returns the axes that an operand names, or if it is absent the first `count`.
std::optional<std::vector<int64_t>> named_axes(const Match& match, size_t operand, Size count) {
  if (match.has(operand)) return constant_axes(&match.node.input(operand), match.rank());
  return count.is_constant() ? std::optional(consecutive(0, count.value())) : std::nullopt;
}

Formula entry(const Formula& list, size_t index) {
  return list.gather(list.integers({static_cast<int64_t>(index)}));
}

Results slice_by_axes(const Match& match) {
  const auto axes = named_axes(match, 3, match[1].type().count());
  if (!axes) return {};
  Formula y = match[0];
  for (size_t index = 0; index < axes->size(); ++index) {
    const int64_t axis = (*axes)[index];
    Values operands = {around(y, axis), entry(match[1], index), entry(match[2], index),
                       y.integers({1})};
    if (match.has(4)) operands.push_back(&entry(match[4], index).value());
    y = unfolded(match.again(operands), y, axis);
  }
  return {y};
}

Results pad_by_axes(const Match& match) {
  const auto axes = named_axes(match, 3, match.rank());
  if (!axes) return {};
  Formula y = match[0];
  for (size_t index = 0; index < axes->size(); ++index) {
    const int64_t axis = (*axes)[index];
    const Formula amounts =
        concat({entry(match[1], index), entry(match[1], axes->size() + index)}, 0);
    if (is_splat(amounts, 0)) continue;
    const Formula padded =
        match.again({around(y, axis), amounts, match.node.optional_input(2), y.integers({1})});
    y = unfolded(padded, y, axis);
  }
  return {y};
}

Results reduce_by_axes(const Match& match) {
  const auto axes = axes_or_all(match.node.optional_input(1), match.rank());
  // Means of integers become sums first, since each step would round.
  if (!axes || (match.node.op() == Op::reduce_mean && is_integer(match.x().element))) return {};
  Formula y = match[0];
  for (const int64_t axis : *axes) {
    y = unfolded(around(y, axis).reduce(match.node.op(), {1}, true), y, axis);
  }
  return {match.attributes.flag("keep_axes") || axes->empty() ? y : y.squeeze(*axes)};
}

Results accumulate_along(const Match& match) {
  const auto axes = constant_axes(&match.node.input(1), match.rank());
  if (!axes) return {};
  const Formula y = match.again({around(match[0], axes->front()), match.builder.integer(1)});
  return {y.reshape({match[0].shape()})};
}

/// Serves the operators that have the attribute `axis`.
Results work_along(const Match& match) {
  const int64_t axis = axis_of(match.node);
  Values operands = match.node.inputs();
  for (Value*& operand :
       std::span(operands).first(match.node.op() == Op::top_k ? 1 : operands.size())) {
    operand = &around(match[0].with(*operand), axis).value();
  }
  Results results;
  for (Value* result :
       match.builder.emit_all(match.node.op(), operands, match.attributes.with({{"axis", 1}}))) {
    results.push_back(unfolded(match[0].with(*result), match[0], axis));
  }
  return results;
}

// op(x) of too many axes -> reshape(op(x as [before, axis, after])), for each axis in turn
Results fold_axes(const Match& match) {
  const Op op = match.node.op();
  if (match.rank() <= (op == Op::slice || op == Op::pad ? most_sliced_axes : most_axes)) return {};
  if (op == Op::slice) return slice_by_axes(match);
  if (op == Op::pad) return pad_by_axes(match);
  if (op == Op::accumulate) return accumulate_along(match);
  return match.node.has(trait::reduction) ? reduce_by_axes(match) : work_along(match);
}

// transpose(x) of over four axes -> reshape(transpose(reshape(x))), with neighbours merged
Results merge_transposed_axes(const Match& match) {
  const size_t most = match.x().fixed_shape() ? 4 : 6;
  if (match.x().rank() <= most) return {};
  std::vector<int64_t> order = *permutation_of(match.node);
  std::erase_if(order, [&](int64_t axis) { return match.x().size(axis) == 1; });
  std::vector<int64_t> kept = order;
  std::ranges::sort(kept);
  // An axis starts a group unless it follows the same one before and after.
  std::vector<int64_t> starts;
  std::vector<Size> merged;
  for (size_t index = 0; index < kept.size(); ++index) {
    const auto place = std::ranges::find(order, kept[index]);
    if (index == 0 || place == order.begin() || place[-1] != kept[index - 1]) {
      starts.push_back(kept[index]);
      merged.emplace_back(1);
    }
    merged.back() = merged.back() * match.x().size(kept[index]);
  }
  if (starts.size() == match.x().rank()) return {};
  std::vector<int64_t> permutation;
  for (const int64_t axis : order) {
    const auto start = std::ranges::find(starts, axis);
    if (start != starts.end()) permutation.push_back(start - starts.begin());
  }
  return {match[0]
              .reshape({match.sizes(merged)})
              .transpose(permutation)
              .reshape({match.sizes(*match.y().shape)})};
}

// transpose(x) of over six axes -> transposes that move one axis each, and so merge to four
Results transpose_in_steps(const Match& match) {
  if (match.rank() <= most_axes) return {};
  const Permutation wanted = *permutation_of(match.node);
  const int64_t place =
      std::ranges::mismatch(wanted, identity_permutation(wanted.size())).in1 - wanted.begin();
  if (place == match.rank()) return {match[0]};
  const Permutation step = moving_axis(match.rank(), wanted[place], place);
  if (step == wanted) return {};
  return {match[0].transpose(step).transpose(permuted(inverse(step), wanted))};
}

}  // namespace

std::vector<Rule> axis_rules() {
  Roots folded = Roots::with(trait::reduction);
  folded.ops.insert(folded.ops.end(), {Op::slice, Op::pad, Op::concat, Op::accumulate, Op::arg_min,
                                       Op::arg_max, Op::top_k, Op::softmax, Op::log_softmax});
  return {
      rule("fold-axes", "op(x) of too many axes -> op(x as [before, axis, after])", folded,
           fold_axes),
      rule("merge-transposed-axes", "a transpose of over four axes -> one with neighbours merged",
           {Op::transpose}, merge_transposed_axes),
      rule("transpose-in-steps", "a transpose of over six axes -> ones that move an axis each",
           {Op::transpose}, transpose_in_steps),
  };
}

}  // namespace pith::litert

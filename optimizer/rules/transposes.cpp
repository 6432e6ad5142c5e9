// Transposes that are merged, or left to a neighbour that can do without them.
#include <algorithm>

#include "optimizer/rewrite/rewriter.h"
#include "optimizer/rules/axes.h"
#include "optimizer/rules/families.h"

namespace pith {
namespace {

// transpose(transpose(x)) -> transpose(x), or x itself
bool merge_transposes(Node& outer, Rewriter& rewriter) {
  std::optional<Permutation> order = permutation_of(outer);
  if (!order) return false;
  Value* x = &outer.input(0);
  if (const Node* inner = x->producer(Op::transpose)) {
    order = permuted(full_permutation(inner->attributes(), order->size()), *order);
    x = &inner->input(0);
  } else if (!std::ranges::is_sorted(*order)) {
    return false;
  }
  rewriter.replace(outer, rewriter.transpose(*x, *order));
  return true;
}

// shape(transpose(x)) -> sizes(x)
bool measure_untransposed(Node& measure, Rewriter& rewriter) {
  const auto is_transposed = [](const Value* source) {
    return source->producer(Op::transpose) != nullptr && source->producer()->input(0).type.ranked();
  };
  const auto contents = contents_of(measure.output());
  if (!contents || std::ranges::none_of(measure.inputs(), is_transposed)) return false;
  Values sources;
  for (Value* source : measure.inputs()) {
    sources.push_back(is_transposed(source) ? &source->producer()->input(0) : source);
  }
  const auto find = [&](Size size) { return find_axis(sources, size); };
  Value* sizes = rewriter.sizes(*contents, find, measure.output().type.has_rank(0));
  if (sizes == nullptr) return false;
  rewriter.replace(measure, *sizes);
  return true;
}

/// Neighbouring axes of a reshape's operand that hold the same elements as some of its result's.
struct AxisGroup {
  Permutation from;
  Permutation to;
};

/// Returns the finest such groups. Axes of size 1 are in none.
std::optional<std::vector<AxisGroup>> group_axes(std::span<const Size> from,
                                                 std::span<const Size> to) {
  std::vector<AxisGroup> groups;
  size_t next = 0;
  AxisGroup open;
  Size elements = 1;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 0) return std::nullopt;
    if (from[axis] == 1) continue;
    open.from.push_back(static_cast<int64_t>(axis));
    elements = elements * from[axis];
    for (size_t end = next + 1; end <= to.size(); ++end) {
      if (product(to.subspan(next, end - next)) != elements) continue;
      for (; next < end; ++next) {
        if (to[next] != 1) open.to.push_back(static_cast<int64_t>(next));
      }
      groups.push_back(std::exchange(open, {}));
      elements = 1;
      break;
    }
  }
  return open.from.empty() && product(to.subspan(next)) == 1 ? std::optional(groups) : std::nullopt;
}

/// Given an order of the axes of `from` that keeps each group whole, returns the like order of
/// those of `to`. Its axes of size 1 keep their places.
std::optional<Permutation> order_across(std::span<const Size> from, Permutation order,
                                        std::span<const Size> to) {
  const auto groups = group_axes(from, to);
  if (!groups) return std::nullopt;
  std::erase_if(order, [&](int64_t axis) { return from[axis] == 1; });
  Permutation moved;
  for (auto rest = std::span(order); !rest.empty();) {
    const auto group = std::ranges::find_if(*groups, [&](const AxisGroup& candidate) {
      return candidate.from.size() <= rest.size() &&
             std::ranges::equal(candidate.from, rest.first(candidate.from.size()));
    });
    if (group == groups->end()) return std::nullopt;
    moved.insert(moved.end(), group->to.begin(), group->to.end());
    rest = rest.subspan(group->from.size());
  }
  Permutation result = identity_permutation(to.size());
  auto next = moved.begin();
  for (int64_t& axis : result) {
    if (to[axis] != 1) axis = *next++;
  }
  return result;
}

/// Emits transpose(x), as a reshape where it moves no data.
Value* rearrange(Builder& builder, Value& x, const Permutation& order) {
  return keeps_order(*x.type.shape, order) ? reshape_to(builder, x, permuted(*x.type.shape, order))
                                           : &builder.transpose(x, order);
}

// transpose(reshape(transpose(x))) -> one transpose and a reshape, or a reshape alone
bool merge_transposes_across_reshape(Node& outer, Rewriter& rewriter) {
  const Node* reshape = outer.input(0).producer();
  if (reshape == nullptr || !is_reshape(*reshape)) return false;
  const Node* inner = reshape->input(0).producer(Op::transpose);
  if (inner == nullptr || !inner->input(0).type.ranked()) return false;
  Value& x = inner->input(0);
  const std::vector<Size>& before = *reshape->input(0).type.shape;
  const std::vector<Size>& after = *reshape->output().type.shape;
  const Permutation first = *permutation_of(*inner);
  const Permutation second = *permutation_of(outer);
  const std::vector<Size> shape = permuted(after, second);

  Value* result = nullptr;
  if (const auto hoisted = order_across(after, second, before)) {
    const Permutation order = permuted(first, *hoisted);
    Value& moved = keeps_order(*x.type.shape, order) ? x : rewriter.transpose(x, order);
    result = reshape_to(rewriter, moved, shape);
  } else if (const auto undone = order_across(before, inverse(first), after)) {
    Value* reshaped = reshape_to(rewriter, x, permuted(after, *undone));
    if (reshaped != nullptr) {
      result = rearrange(rewriter, *reshaped, permuted(inverse(*undone), second));
    }
  }
  if (result == nullptr) return false;
  rewriter.replace(outer, *result);
  return true;
}

// A transpose that moves only axes of size 1 -> reshape
bool transpose_to_reshape(Node& transpose, Rewriter& rewriter) {
  Value& x = transpose.input(0);
  if (!x.type.ranked() || !keeps_order(*x.type.shape, *permutation_of(transpose))) return false;
  Value* result = rearrange(rewriter, x, *permutation_of(transpose));
  if (result == nullptr) return false;
  rewriter.replace(transpose, *result);
  return true;
}

// matmul(transpose(a), b) -> matmul(a, b) {transpose_a}, and likewise for b
bool transpose_into_matmul(Node& matmul, Rewriter& rewriter) {
  for (const size_t operand : {0, 1}) {
    const Node* transpose = matmul.input(operand).producer(Op::transpose);
    auto order = transpose != nullptr ? permutation_of(*transpose) : std::nullopt;
    if (!order || order->size() < 2) continue;
    std::iter_swap(order->end() - 2, order->end() - 1);
    if (!std::ranges::is_sorted(*order)) continue;
    Values operands = matmul.inputs();
    operands[operand] = &transpose->input(0);
    const std::string_view flag = operand == 0 ? "transpose_a" : "transpose_b";
    const Attributes& attributes = matmul.attributes();
    rewriter.replace(matmul, rewriter.emit(Op::matmul, operands,
                                           attributes.with({{flag, !attributes.flag(flag)}})));
    return true;
  }
  return false;
}

// reshape(reduce(x) {keep_axes}) -> reduce(x), where the reshape only drops the reduced axes
bool drop_reduced_axes(Node& reshape, Rewriter& rewriter) {
  if (!is_reshape(reshape)) return false;
  const Node* reduce = reshape.input(0).producer();
  if (reduce == nullptr || !reduce->has(trait::reduction) ||
      !reduce->attributes().flag("keep_axes") || !has_one_reader(reduce->output()) ||
      reduce->parent() != reshape.parent()) {
    return false;
  }
  Value& result = rewriter.emit(reduce->op(), reduce->inputs());
  if (!same_shape(result.type, reshape.output().type)) return false;
  rewriter.replace(reshape, result);
  return true;
}

}  // namespace

// Those that hide a transpose from the choice of layouts wait until that is made.
std::vector<Rule> transpose_rules() {
  return {
      rule("merge-transposes", "transpose(transpose(x)) -> transpose(x), or x itself",
           {Op::transpose}, merge_transposes),
      rule("measure-untransposed", "shape(transpose(x)) -> sizes(x)",
           Roots::with(trait::shape_only), measure_untransposed),
      rule("merge-transposes-across-reshape",
           "transpose(reshape(transpose(x))) -> one transpose at most", {Op::transpose},
           merge_transposes_across_reshape, Phase::layout),
      rule("transpose-to-reshape", "a transpose that moves only axes of size 1 -> reshape",
           {Op::transpose}, transpose_to_reshape, Phase::finish),
      rule("transpose-into-matmul", "matmul(a, transpose(b)) -> matmul(a, b) {transpose_b}",
           {Op::matmul}, transpose_into_matmul, Phase::finish, Tier::rounding),
      rule("drop-reduced-axes", "squeeze(reduce(x) {keep_axes}) -> reduce(x)",
           {Op::reshape, Op::squeeze}, drop_reduced_axes, Phase::finish),
  };
}

}  // namespace pith

// The rules that need nothing but symbolic sizes: on shape arithmetic, views and expansions.
#include <algorithm>

#include "optimizer/rewrite/rewriter.h"
#include "optimizer/rules/axes.h"
#include "optimizer/rules/families.h"

namespace pith {
namespace {

/// Returns the axes of size 1 without which `longer` is `shorter`.
std::optional<std::vector<int64_t>> extra_axes(std::span<const Size> longer,
                                               std::span<const Size> shorter) {
  std::vector<int64_t> extra;
  for (int64_t axis = 0; axis < std::ssize(longer); ++axis) {
    if (!shorter.empty() && longer[axis] == shorter.front()) {
      shorter = shorter.subspan(1);
    } else if (longer[axis] == 1) {
      extra.push_back(axis);
    } else {
      return std::nullopt;
    }
  }
  return shorter.empty() ? std::optional(extra) : std::nullopt;
}

/// Returns the node that made this value, if that only changes a tensor's shape.
Node* reshaper_of(const Value& value) {
  Node* node = value.producer();
  const bool reshapes =
      node != nullptr &&
      (node->op() == Op::reshape || node->op() == Op::squeeze || node->op() == Op::unsqueeze);
  return reshapes ? node : nullptr;
}

/// Returns a target that takes the one shape to the other, whatever the symbols stand for.
std::optional<std::vector<int64_t>> constant_reshape(const Type& from, std::span<const Size> to) {
  std::vector<int64_t> operand;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    const bool copied = from.ranked() && axis < from.rank() && (*from.shape)[axis] == to[axis];
    operand.push_back(to[axis].value() > 0 ? to[axis].value() : copied ? 0 : -1);
  }
  // A size cannot be inferred beside another that may be 0.
  const auto inferred = std::ranges::count(operand, -1);
  if (inferred > 1 || (inferred == 1 && std::ranges::count(operand, 0) > 0)) return std::nullopt;
  return operand;
}

/// Gives `x` a shape of as many elements, in the plainest way that its symbolic sizes allow.
/// Returns null if the shape cannot be worked out from the axes of `x` and of the model's inputs.
Value* reshaped(Builder& builder, Value& x, std::span<const Size> shape) {
  if (x.type.ranked()) {
    if (const auto axes = extra_axes(*x.type.shape, shape)) return &builder.squeeze(x, *axes);
    if (const auto axes = extra_axes(shape, *x.type.shape)) return &builder.unsqueeze(x, *axes);
  }
  if (const auto operand = constant_reshape(x.type, shape)) {
    return &builder.emit(Op::reshape, {x, builder.integers(*operand)});
  }
  Value* sizes = builder.sizes(shape, Values{x});
  return sizes != nullptr ? &builder.emit(Op::reshape, {x, sizes}, {{"allow_zero", true}})
                          : nullptr;
}

// reshape(reshape(x)) -> reshape(x), and likewise with squeeze and unsqueeze
bool merge_views(Node& view, Rewriter& rewriter) {
  const Node* inner = reshaper_of(view.input(0));
  const Type& result = view.output().type;
  if (inner == nullptr) return false;
  if (view.op() == Op::squeeze && inner->op() == Op::unsqueeze &&
      view.optional_input(1) == &inner->input(1)) {
    rewriter.replace(view, inner->input(0));
    return true;
  }
  if (!result.ranked()) return false;
  Value* merged = reshaped(rewriter, inner->input(0), *result.shape);
  if (merged != nullptr) rewriter.replace(view, *merged);
  return merged != nullptr;
}

// reshape(f(reshape(x))) -> f(reshape(x)), for an f of one element at a time
bool merge_views_across(Node& view, Rewriter& rewriter) {
  const Node* f = view.input(0).producer();
  if (f == nullptr || !f->has(trait::elementwise) || f->inputs().size() != 1 ||
      f->output().uses().size() != 1 || !view.output().type.ranked()) {
    return false;
  }
  const Node* inner = reshaper_of(f->input(0));
  Value* merged =
      inner != nullptr ? reshaped(rewriter, inner->input(0), *view.output().type.shape) : nullptr;
  if (merged != nullptr) rewriter.replace(view, rewriter.emit(f->op(), {merged}, f->attributes()));
  return merged != nullptr;
}

/// Whether a gather or a reduction has just one element to make each of its results from.
bool has_no_choice(const Node& node) {
  const Type& x = node.input(0).type;
  if (node.op() != Op::gather) {
    const std::optional<Reduced> reduced = Reduced::by(node);
    return reduced && reduced->count == 1;
  }
  const auto indices = constant_integers(&node.input(1));
  return x.ranked() && x.size(node.attributes().integer("axis")) == 1 && indices &&
         indices->size() == 1 && (indices->front() == 0 || indices->front() == -1);
}

// A gather from an axis of size 1, or a reduction over one -> reshape
bool single_to_reshape(Node& node, Rewriter& rewriter) {
  const Type& result = node.output().type;
  if (!result.ranked() || !has_no_choice(node)) return false;
  // A sum starts from +0.
  const bool sums = node.has(trait::approximate) && is_real(result.element);
  if (sums && !rewriter.allows(Tier::signed_zero)) return false;
  Value* view = reshaped(rewriter, node.input(0), *result.shape);
  if (view != nullptr) rewriter.replace(node, *view);
  return view != nullptr;
}

// reshape(x, the shape of x) -> x, and likewise with other operators that then move nothing
bool drop_same_shape(Node& node, Rewriter& rewriter) {
  if (!same_shape(node.input(0).type, node.output().type)) return false;
  rewriter.replace(node, node.input(0));
  return true;
}

// reshape(x[n,m,6], sizes(n, m, 2, 3)) -> reshape(x, [0, 0, 2, 3])
bool fix_reshape_target(Node& reshape, Rewriter& rewriter) {
  const Type& result = reshape.output().type;
  if (reshape.input(1).constant() != nullptr || !result.ranked()) return false;
  const auto operand = constant_reshape(reshape.input(0).type, *result.shape);
  if (!operand) return false;
  rewriter.replace(reshape,
                   rewriter.emit(Op::reshape, {reshape.input(0), rewriter.integers(*operand)}));
  return true;
}

/// Returns the axes of `fine` that each axis of `coarse` merges, if nothing else sets them apart.
std::vector<std::vector<int64_t>> merged_axes(const Type& fine, const Type& coarse) {
  std::vector<std::vector<int64_t>> groups;
  int64_t next = 0;
  for (const Size size : *coarse.shape) {
    std::vector<int64_t>& group = groups.emplace_back();
    for (Size merged = 1; group.empty() || merged != size;) {
      if (next == std::ssize(*fine.shape)) return {};
      merged = merged * fine.size(next);
      group.push_back(next++);
    }
  }
  if (next != std::ssize(*fine.shape)) groups.clear();
  return groups;
}

// split_axes(transpose(merge_axes(x))) -> transpose(x)
bool transpose_unmerged(Node& split, Rewriter& rewriter) {
  const Node* transpose = split.input(0).producer(Op::transpose);
  if (transpose == nullptr || split.input(0).only_user() != &split) return false;
  const Node* merge = reshaper_of(transpose->input(0));
  if (merge == nullptr || !merge->input(0).type.ranked() || !merge->output().type.ranked()) {
    return false;
  }
  Value& x = merge->input(0);
  const auto groups = merged_axes(x.type, merge->output().type);
  if (groups.empty()) return false;
  std::vector<int64_t> permutation;
  for (const int64_t axis : full_permutation(transpose->attributes(), groups.size())) {
    permutation.insert(permutation.end(), groups[axis].begin(), groups[axis].end());
  }
  Value& transposed = rewriter.transpose(x, permutation);
  if (!same_shape(transposed.type, split.output().type)) return false;
  rewriter.replace(split, transposed);
  return true;
}

// f(expand(x), y) -> f(x, y) where y brings the shape about, or expand(f(x, y)) where y is no
// larger
bool sink_expand(Node& node, Rewriter& rewriter) {
  // An expansion to nothing would hide a zero divisor.
  if (node.has(trait::checks_integers) && !is_real(node.input(0).element())) return false;
  for (size_t index = 0; index < node.inputs().size(); ++index) {
    const Node* expand = node.input(index).producer(Op::expand);
    // A slope must broadcast to its x, so that one cannot shrink.
    if (expand == nullptr || (node.op() == Op::prelu && index == 0)) continue;
    Values operands = node.inputs();
    std::ranges::replace(operands, &expand->output(), &expand->input(0));
    Value* result = &rewriter.emit(node.op(), operands, node.attributes());
    if (!same_shape(result->type, node.output().type)) {
      const bool is_free = expand->output().only_user() == &node;
      if (!is_free || !same_shape(result->type, expand->input(0).type)) continue;
      result = &rewriter.emit(Op::expand, {result, expand->input(1)});
    }
    rewriter.replace(node, *result);
    return true;
  }
  return false;
}

}  // namespace

std::vector<Rule> size_rules() {
  return {
      rule("drop-same-shape", "reshape, squeeze, expand or tile to the shape that x has -> x",
           {Op::reshape, Op::squeeze, Op::unsqueeze, Op::expand, Op::tile}, drop_same_shape),
      rule("merge-views", "reshape(reshape(x)) -> reshape(x), also with squeeze and unsqueeze",
           {Op::reshape, Op::squeeze, Op::unsqueeze}, merge_views),
      rule("merge-views-across", "reshape(f(reshape(x))) -> f(reshape(x))",
           {Op::reshape, Op::squeeze, Op::unsqueeze}, merge_views_across, Phase::finish),
      rule("single-to-reshape",
           "a gather from an axis of size 1, or a reduction over one -> reshape",
           {Op::gather, Op::reduce_sum, Op::reduce_mean, Op::reduce_prod, Op::reduce_min,
            Op::reduce_max},
           single_to_reshape, Phase::finish),
      rule("fix-reshape-target", "reshape(x[n,m,6], sizes(n, m, 2, 3)) -> reshape(x, [0, 0, 2, 3])",
           {Op::reshape}, fix_reshape_target),
      rule("transpose-unmerged", "reshape(transpose(reshape(x))) -> transpose(x)",
           {Op::reshape, Op::unsqueeze}, transpose_unmerged),
      rule("sink-expand", "f(expand(x), y) -> f(x, y), or expand(f(x, y))",
           Roots::with(trait::elementwise), sink_expand),
  };
}

}  // namespace pith

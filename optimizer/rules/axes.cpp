#include "optimizer/rules/axes.h"

#include <algorithm>
#include <ranges>

#include "optimizer/ir/queries.h"

namespace pith {
namespace {

/// Returns the axis of `to` that has the size and the stride of an axis of `from`.
std::optional<size_t> axis_after_reshape(std::span<const Size> from, size_t axis,
                                         std::span<const Size> to) {
  const Size stride = product(from.subspan(axis + 1));
  for (size_t other = to.size(); other-- > 0;) {
    if (to[other] == from[axis] && product(to.subspan(other + 1)) == stride) return other;
  }
  return std::nullopt;
}

}  // namespace

Permutation identity_permutation(size_t rank) { return consecutive(0, rank); }

Permutation inverse(const Permutation& permutation) {
  Permutation result(permutation.size());
  for (int64_t axis = 0; axis < std::ssize(permutation); ++axis) result[permutation[axis]] = axis;
  return result;
}

bool keeps_order(std::span<const Size> shape, const Permutation& permutation) {
  Permutation moved = permutation;
  std::erase_if(moved, [&](int64_t axis) { return shape[axis] == 1; });
  return std::ranges::is_sorted(moved);
}

bool is_reshape(const Node& node) {
  const Op op = node.op();
  return (op == Op::reshape || op == Op::squeeze || op == Op::unsqueeze) &&
         node.input(0).type.ranked() && node.output().type.ranked();
}

bool has_one_reader(const Value& value) {
  int readers = 0;
  for (const Use& use : value.uses()) {
    if (!use.user->has(trait::shape_only) && ++readers > 1) return false;
  }
  return readers == 1;
}

Rearranged::Rearranged(Value& end) : source_(&end) {
  while (const Node* step = source_->producer()) {
    const bool transposes = step->op() == Op::transpose && source_->type.ranked();
    if (!(transposes || is_reshape(*step)) || !has_one_reader(*source_)) break;
    steps_.push_back(step);
    source_ = &step->input(0);
  }
}

std::optional<size_t> Rearranged::axis_at_end(size_t axis) const {
  std::optional<size_t> place = axis;
  for (const Node* step : std::views::reverse(steps_)) {
    place = step->op() == Op::transpose ? inverse(*permutation_of(*step))[*place]
                                        : axis_after_reshape(*step->input(0).type.shape, *place,
                                                             *step->output().type.shape);
    if (!place) break;
  }
  return place;
}

std::optional<size_t> Rearranged::axis_at_source(size_t axis) const {
  std::optional<size_t> place = axis;
  for (const Node* step : steps_) {
    place = step->op() == Op::transpose ? (*permutation_of(*step))[*place]
                                        : axis_after_reshape(*step->output().type.shape, *place,
                                                             *step->input(0).type.shape);
    if (!place) break;
  }
  return place;
}

Value* reshape_to(Builder& builder, Value& x, const std::vector<Size>& shape) {
  if (x.type.shape == shape) return &x;
  // A constant list says "as the operand" with 0 and "the rest" with -1. The rest is only defined
  // where no other size may be zero.
  const auto unknown = std::ranges::count_if(shape, [](Size size) { return !size.is_constant(); });
  std::vector<int64_t> list;
  for (size_t axis = 0; axis < shape.size() && shape[axis] != 0; ++axis) {
    if (shape[axis].is_constant()) {
      list.push_back(shape[axis].value());
    } else if (axis < x.type.rank() && x.type.size(axis) == shape[axis]) {
      list.push_back(0);
    } else if (unknown == 1) {
      list.push_back(-1);
    }
  }
  if (list.size() == shape.size()) return &builder.emit(Op::reshape, {x, builder.integers(list)});
  Value* sizes = builder.sizes(shape, Values{x});
  return sizes != nullptr ? &builder.emit(Op::reshape, {x, sizes}, {{"allow_zero", true}})
                          : nullptr;
}

std::optional<std::vector<int64_t>> axes_or_all(const Value* axes, size_t rank) {
  return axes != nullptr ? constant_axes(axes, rank) : identity_permutation(rank);
}

std::optional<Reduced> Reduced::by(const Node& reduction) {
  const Type& type = reduction.input(0).type;
  if (!type.ranked()) return std::nullopt;
  auto axes = axes_or_all(reduction.optional_input(1), type.rank());
  if (!axes) return std::nullopt;
  std::ranges::sort(*axes);
  axes->erase(std::ranges::unique(*axes).begin(), axes->end());
  Size count = 1;
  for (const int64_t axis : *axes) count = count * type.size(axis);
  if (!count.is_constant() || count == 0) return std::nullopt;
  return Reduced{*axes, count.value(), reduction.attributes().flag("keep_axes")};
}

std::optional<size_t> Reduced::axis_in_result(size_t axis) const {
  const auto next = std::ranges::lower_bound(axes, static_cast<int64_t>(axis));
  if (next != axes.end() && *next == static_cast<int64_t>(axis)) return std::nullopt;
  return keeps_axes ? axis : axis - (next - axes.begin());
}

std::optional<PadAmounts> PadAmounts::of(const Node& pad) {
  const Type& type = pad.input(0).type;
  if (!type.ranked()) return std::nullopt;
  const auto pads = constant_integers(&pad.input(1));
  const auto axes = axes_or_all(pad.optional_input(3), type.rank());
  if (!pads || !axes || pads->size() != 2 * axes->size()) return std::nullopt;
  PadAmounts amounts{std::vector<int64_t>(type.rank()), std::vector<int64_t>(type.rank())};
  for (size_t i = 0; i < axes->size(); ++i) {
    amounts.before[(*axes)[i]] = (*pads)[i];
    amounts.after[(*axes)[i]] = (*pads)[axes->size() + i];
  }
  return amounts;
}

bool PadAmounts::crops() const {
  return std::ranges::any_of(joined(), [](int64_t amount) { return amount < 0; });
}

std::vector<int64_t> PadAmounts::joined() const {
  std::vector<int64_t> list = before;
  list.insert(list.end(), after.begin(), after.end());
  return list;
}

}  // namespace pith

#include "optimizer/rules/reshaping.h"

#include <algorithm>

namespace pith {
namespace {

/// The axes of size 1 without which `longer` is `shorter`.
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

}  // namespace

Node* reshaper_of(const Value& value) {
  Node* node = value.producer();
  const bool reshapes =
      node != nullptr &&
      (node->op() == Op::reshape || node->op() == Op::squeeze || node->op() == Op::unsqueeze);
  return reshapes ? node : nullptr;
}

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

}  // namespace pith

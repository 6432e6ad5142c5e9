#include "runtime_stub/kernels/indices.h"

#include <algorithm>
#include <cinttypes>

namespace pith::runtime {

size_t axis_at(const Tensor* axes, int64_t entry, size_t rank) {
  const int64_t axis = axes != nullptr ? integer_at(*axes, entry) : entry;
  return axis < 0 ? axis + rank : axis;
}

Status index_out_of_range(int64_t index, int64_t size) {
  return Status::error(StatusCode::invalid_input,
                       "the index %" PRId64 " is outside the range [%" PRId64 ", %" PRId64 "]",
                       index, -size, size - 1);
}

bool require_indices(ShapeRule& rule, size_t operand) {
  return rule.require(is_integer(rule.element(operand)), "indices must be integers, not {}",
                      {rule.element(operand)});
}

bool is_known_late(ShapeRule& rule, size_t operand) {
  if (!rule.has(operand)) return false;
  return !rule.has_rank(operand) || !product(rule.shape(operand)).is_constant() ||
         !std::ranges::all_of(rule.integers(operand), &Size::is_constant);
}

std::optional<Shape> axes_or_first(ShapeRule& rule, size_t operand, size_t count, size_t rank) {
  if (rule.has(operand)) return rule.axes(operand, rank);
  Shape axes;
  while (axes.size() < std::min(count, rank)) axes.push_back(std::ssize(axes));
  return axes;
}

Size single_integer(ShapeRule& rule, size_t operand) {
  const Sizes values = rule.integers(operand);
  return rule.require(values.size() == 1, "one integer is needed, not {}", {values}) ? values[0]
                                                                                     : 0;
}

Sizes unknown_sizes(ShapeRule& rule, size_t rank) {
  Sizes sizes;
  while (sizes.size() < rank) sizes.push_back(rule.unknown());
  return sizes;
}

}  // namespace pith::runtime

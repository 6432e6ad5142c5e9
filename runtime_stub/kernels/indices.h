// Reads the integer operands that hold indices, axes and sizes, in kernels and in shape rules.
#pragma once

#include <cstdint>
#include <optional>

#include "runtime_stub/kernels/kernel.h"
#include "schema/number.h"

namespace pith::runtime {

/// Takes a tensor of any integer type.
inline int64_t integer_at(const Tensor& tensor, int64_t index) {
  if (tensor.element == ElementType::i64) return tensor.as<const int64_t>()[index];
  if (tensor.element == ElementType::i32) return tensor.as<const int32_t>()[index];
  return load_integer(tensor.element, tensor.as<const std::byte>() + index * tensor.element_size());
}

/// Returns an axis counted from the front, or without a list of axes the entry's own number.
size_t axis_at(const Tensor* axes, int64_t entry, size_t rank);

/// Counts `index` from the front, and returns whether it is then one of `size`.
inline bool resolve_index(int64_t index, int64_t size, int64_t& position) {
  position = index < 0 ? index + size : index;
  return position >= 0 && position < size;
}

[[gnu::cold]] Status index_out_of_range(int64_t index, int64_t size);

bool require_indices(ShapeRule& rule, size_t operand);

/// Whether a size operand is present and has integers that only a run will tell.
bool is_known_late(ShapeRule& rule, size_t operand);

/// Returns a size operand's axes, or without it the first `count` of `rank`.
std::optional<Shape> axes_or_first(ShapeRule& rule, size_t operand, size_t count, size_t rank);

/// Returns the one element of a size operand.
Size single_integer(ShapeRule& rule, size_t operand);

Sizes unknown_sizes(ShapeRule& rule, size_t rank);

}  // namespace pith::runtime

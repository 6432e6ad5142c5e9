// Follows symbolic sizes through the small integer tensors in which graphs compute shapes.
#pragma once

#include <optional>
#include <vector>

#include "optimizer/ir/inference.h"

namespace pith {

/// Whether a value of this type is small enough, and of the right kind, to be followed.
bool can_have_contents(const Type& type);

/// Returns the elements of an operator's only result, with new data symbols for the unknown ones.
std::optional<std::vector<Size>> infer_contents(const Operation& operation, const Type& result);

/// Applies an elementwise operator to one element of each operand. Sizes that come from shapes are
/// taken not to overflow 32 or 64 bits; others are not followed.
std::optional<Size> apply_to_contents(Op op, std::span<const Size> operands, ElementType result);

/// Returns a new data symbol for each element, if a shape rule could read that many.
std::optional<std::vector<Size>> unknown_contents(const Type& type, SizeAlgebra& sizes);

}  // namespace pith

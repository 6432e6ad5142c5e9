// Gives a value another shape in the plainest way that its symbolic sizes allow.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "optimizer/ir/builder.h"

namespace pith {

/// The node that made this value, if that only changes a tensor's shape.
Node* reshaper_of(const Value& value);

/// An operand with which `reshape` takes the one shape to the other, whatever the symbols stand
/// for.
std::optional<std::vector<int64_t>> constant_reshape(const Type& from, std::span<const Size> to);

/// `x` in a shape of as many elements. Null if the shape cannot be worked out from the axes of `x`
/// and of the model's inputs.
Value* reshaped(Builder& builder, Value& x, std::span<const Size> shape);

}  // namespace pith

// Reads the constants of com.microsoft's quantized operators: integers that are packed several to a
// byte, and their scales and zero points.
#pragma once

#include "converter/onnx/importers/operands.h"

namespace pith {

inline int64_t parts_of(int64_t size, int64_t part) { return (size + part - 1) / part; }

/// Returns the type of packed integers of this many bits. `role` says what they are, in the plural.
ElementType packed_type(NodeImport& node, int64_t bits, std::string_view role);

/// Tells whether `accuracy_level` lets a product round its inputs to 8 bits.
bool asks_for_int8_accuracy(NodeImport& node);

/// Reads an operand that must have this many elements, as one of this shape.
Constant shaped_input(NodeImport& node, size_t index, std::string_view role, const Shape& shape);
Constant float_input(NodeImport& node, size_t index, std::string_view role, const Shape& shape);

/// Unpacks the first `width` integers of each line of the last axis. Bytes fill from the low end.
/// `order`, if given, says which of them each column takes.
Constant unpacked(const Constant& bytes, ElementType element, int64_t width,
                  const std::vector<int64_t>& order = {});

/// Reads the packed zero points at `index`, or else gives the middle of the integers' range.
Constant packed_zero_points(NodeImport& node, size_t index, ElementType element, Shape shape);

}  // namespace pith

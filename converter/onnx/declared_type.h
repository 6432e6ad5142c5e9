// Reads the types that a model writes down.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "optimizer/ir/type.h"

namespace onnx {
class TypeProto;
}  // namespace onnx

namespace pith {

/// Throws an `Error` that names the type, if Pith has none of that number.
ElementType declared_element(int64_t number);

/// Throws an `Error` if the rank is beyond the limit.
void check_rank(size_t rank);

/// Each size that is not a positive number becomes a new symbol, since exporters write 0 and -1 for
/// sizes that they do not know. Throws an `Error` for a type that Pith lacks.
Type declared_type(const onnx::TypeProto& type, SizeAlgebra& sizes);

/// Reads an annotation in the same way, but returns nothing if it is missing or unusable.
std::optional<Type> hinted_type(const onnx::TypeProto& type, SizeAlgebra& sizes);

/// Spells any type in the notation of the IR.
std::string describe(const onnx::TypeProto& type);

/// Writes the type as ONNX does. Sizes that are not numbers are left blank.
void write_type(const Type& type, onnx::TypeProto& proto);

}  // namespace pith

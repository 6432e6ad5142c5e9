// Einstein summation, as transposes, sums and matrix products.
#pragma once

#include <string_view>

#include "converter/onnx/importers/terms.h"

namespace pith {

/// Multiplies the operands from left to right. Throws an `Error` if the equation does not fit them.
Formula einsum(std::string_view equation, const Formula::List& operands);

}  // namespace pith

// The stack programs with which the operator `sizes` computes integers from its operands' shapes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "runtime_stub/base/function_ref.h"
#include "runtime_stub/base/size.h"

namespace pith::runtime {

/// Runs a program of SizeSteps, which leaves its values on `stack`. Returns false if it is
/// malformed, outgrows the stack, or names an axis for which `dimension` has nothing. A value whose
/// arithmetic overflowed or divided by zero is left as `Size::invalid()`.
bool run_size_program(std::span<const int64_t> program,
                      FunctionRef<std::optional<Size>(size_t operand, size_t axis)> dimension,
                      Sizes& stack);

}  // namespace pith::runtime

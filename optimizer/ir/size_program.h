// Compiles symbolic sizes into the stack programs that the device runs.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "optimizer/ir/size_algebra.h"
#include "runtime_stub/base/function_ref.h"

namespace pith {

/// An axis of one of the tensors that a program is given.
struct OperandAxis {
  size_t operand;
  size_t axis;
};

/// Returns a program that leaves these sizes, if the axes that `find` offers suffice.
std::optional<std::vector<int64_t>> compile_sizes(
    std::span<const Size> sizes, FunctionRef<std::optional<OperandAxis>(Size)> find);

}  // namespace pith

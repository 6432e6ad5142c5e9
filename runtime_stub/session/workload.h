// How much work a kernel's call is, for a profiler to set beside its time.
#pragma once

#include <cstdint>
#include <string>

#include "runtime_stub/kernels/kernel.h"

namespace pith::runtime {

/// In products, convolutions, attention and recurrent cells, as their definitions count them.
uint64_t count_multiply_adds(Op op, const KernelCall& call);

/// Of the operands that are read and the results, each counted once.
uint64_t count_bytes(Op op, const KernelCall& call);

/// As "[8,64] [10,64] -> [8,10]".
std::string describe_shapes(const KernelCall& call);

}  // namespace pith::runtime

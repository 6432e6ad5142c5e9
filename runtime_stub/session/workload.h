// How much work a kernel's call is, for a profiler to set beside its time.
#pragma once

#include <cstdint>
#include <string>

#include "runtime_stub/kernels/kernel.h"

namespace pith::runtime {

/// Counts those of GEMMs, convolutions, attention and recurrent cells, as they are defined.
uint64_t count_multiply_adds(Op op, const KernelCall& call);

/// Counts the operands that are read and the results, each once.
uint64_t count_bytes(Op op, const KernelCall& call);

/// Returns text such as "[8,64] [10,64] -> [8,10]".
std::string describe_shapes(const KernelCall& call);

}  // namespace pith::runtime

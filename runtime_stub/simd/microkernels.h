// The loops of loops.def, compiled once for each target: `simd::sum[target](x, count)`.
//
// Each is an object of its own, so the linker keeps only those that the kept kernels call.
#pragma once

#include <array>

#include "runtime_stub/simd/cpu_features.h"
#include "runtime_stub/simd/operands.h"

namespace pith::runtime {

template <class Function>
struct Microkernel {
  /// Of a target that is available.
  Function* operator[](CpuFeatures cpu) const { return by_target[static_cast<size_t>(cpu)]; }

  std::array<Function*, target_count> by_target;
};

namespace simd {
#define PITH_MICROKERNEL(name, ...) extern const Microkernel<__VA_ARGS__> name;
#include "runtime_stub/simd/float_microkernels.def"
#undef PITH_MICROKERNEL
}  // namespace simd

}  // namespace pith::runtime

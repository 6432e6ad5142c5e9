// The microkernels, each in a version for some CPU features: `simd::sum[cpu](x, count)`.
//
// Each is an object of its own, so the linker keeps only those that the kept kernels call.
#pragma once

#include <array>
#include <bit>

#include "runtime_stub/simd/cpu_features.h"
#include "runtime_stub/simd/operands.h"

namespace pith::runtime {

template <class Function>
struct Microkernel {
  /// Returns the version for the last of these features that has one, or else the scalar version.
  Function* operator[](CpuFeatures cpu) const {
    return versions[std::bit_width(cpu.bits & specialized.bits)];
  }

  /// The features that have a version.
  CpuFeatures specialized;
  /// The scalar version, and then one entry for each feature.
  std::array<Function*, 1 + CpuFeatures::most> versions;
};

namespace simd {
#define PITH_MICROKERNEL(name, ...) extern const Microkernel<__VA_ARGS__> name;
#include "runtime_stub/simd/microkernels.def"
#undef PITH_MICROKERNEL
}  // namespace simd

}  // namespace pith::runtime

// The microkernels, each in a version for some CPU features: `simd::sum[cpu](x, count)`.
//
// Each is an object of its own, so the linker keeps only those that the kept kernels call.
#pragma once

#include <array>
#include <bit>
#include <tuple>

#include "runtime_stub/simd/cpu_features.h"
#include "runtime_stub/simd/integer_operands.h"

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

// NOLINTBEGIN(readability-duplicate-include)
namespace simd {
#define PITH_MICROKERNEL(name, ...) extern const Microkernel<__VA_ARGS__> name;
using T = float;
#include "runtime_stub/simd/microkernels.def"

namespace half {
using T = Half;
#include "runtime_stub/simd/element_microkernels.def"
}  // namespace half
#undef PITH_MICROKERNEL
}  // namespace simd

/// Names them for code that serves both float and Half: `Simd<T>::gemm[cpu](product)`.
template <class T>
struct Simd {
#define PITH_MICROKERNEL(name, ...) \
  static constexpr auto& name =     \
      std::get<const Microkernel<__VA_ARGS__>&>(std::tie(simd::name, simd::half::name));
#include "runtime_stub/simd/element_microkernels.def"
#undef PITH_MICROKERNEL
};
// NOLINTEND(readability-duplicate-include)

}  // namespace pith::runtime

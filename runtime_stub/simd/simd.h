// The loops of loops.def, compiled once for each target: `simd::sum[target](x, count)`.
//
// Each is an object of its own, so the linker keeps only those that the kept kernels call.
#pragma once

#include <array>

#include "runtime_stub/kernels/target.h"
#include "runtime_stub/simd/operands.h"

namespace pith::runtime {

template <class Function>
struct Loop {
  /// Of a target that is available.
  Function* operator[](Target target) const { return by_target[static_cast<size_t>(target)]; }

  std::array<Function*, target_count> by_target;
};

namespace simd {
#define PITH_LOOP(name, ...) extern const Loop<__VA_ARGS__> name;
#include "runtime_stub/simd/loops.def"
#undef PITH_LOOP
}  // namespace simd

}  // namespace pith::runtime

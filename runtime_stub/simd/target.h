// What the target being compiled is, whatever its vectors are.
//
// All that a target includes lives in the target's own namespace and calls no inline function of
// the standard library or of the rest of Pith, so targets share no code.
#pragma once

#include <hwy/highway.h>

#include <cstdint>

#include "runtime_stub/simd/integer_operands.h"

/// Marks loops over arrays of vectors, which stay in registers only once unrolled.
#define PITH_UNROLL _Pragma("GCC unroll 32")
/// Marks short loops, which would only grow.
#define PITH_ROLL _Pragma("GCC unroll 1")
#define PITH_INLINE_LAMBDA __attribute__((always_inline))

#define PITH_NEON (HWY_ARCH_ARM_A64 && HWY_TARGET != HWY_SCALAR)

// Without masks, part of a vector takes a tree of branches, which is too large to repeat.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
#define PITH_PARTIAL_ACCESS HWY_INLINE
#else
#define PITH_PARTIAL_ACCESS HWY_NOINLINE inline
#endif

namespace pith::runtime::PITH_TARGET {

namespace hn = hwy::HWY_NAMESPACE;

/// The type of the elements in memory.
#ifdef PITH_HALVES_OF
using T = Half;
#else
using T = float;
#endif

inline constexpr bool has_masks = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3;
inline constexpr float infinity = __builtin_inff();

constexpr int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
constexpr int64_t larger(int64_t a, int64_t b) { return a < b ? b : a; }

/// Asks for the second level of cache. Any address will do.
HWY_INLINE void prefetch(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(*-int-to-ptr)
}

}  // namespace pith::runtime::PITH_TARGET

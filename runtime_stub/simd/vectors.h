// The vectors of the target being compiled, and the ways to walk a row with them.
//
// All that a target includes lives in the target's own namespace and calls no inline function of
// the standard library or of the rest of Pith, so targets share no code. The scalar target has one
// lane and rounds `MulAdd` twice.
#pragma once

#include <hwy/highway.h>

#include <cstdint>

#include "runtime_stub/simd/operands.h"

/// Marks loops over arrays of vectors, which stay in registers only once unrolled.
#define PITH_UNROLL _Pragma("GCC unroll 32")
#define PITH_INLINE_LAMBDA __attribute__((always_inline))

namespace pith::runtime::PITH_TARGET {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> floats;
inline constexpr hn::RebindToSigned<decltype(floats)> int32s;
using Vector = hn::Vec<decltype(floats)>;
using Int32Vector = hn::Vec<decltype(int32s)>;

inline constexpr int64_t lanes = hn::MaxLanes(floats);
inline constexpr float infinity = __builtin_inff();

constexpr int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
constexpr int64_t larger(int64_t a, int64_t b) { return a < b ? b : a; }

HWY_INLINE Vector splat(float value) { return hn::Set(floats, value); }
HWY_INLINE Vector load(const float* x) { return hn::LoadU(floats, x); }
HWY_INLINE void store(Vector value, float* y) { hn::StoreU(value, floats, y); }

/// Asks for the second level of cache. Any address will do.
HWY_INLINE void prefetch(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(*-int-to-ptr)
}

template <class Narrow, class Tag>
HWY_INLINE hn::Vec<Tag> load_widened(Tag tag, const void* values, int64_t index) {
  const hn::Rebind<Narrow, Tag> narrow;
  return hn::PromoteTo(tag, hn::LoadU(narrow, static_cast<const Narrow*>(values) + index));
}

// These two give x where it is NaN or equal to the bound, as x86's instructions do by themselves.
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR
HWY_INLINE Vector at_least(Vector x, Vector low) { return hn::Max(low, x); }
HWY_INLINE Vector at_most(Vector x, Vector high) { return hn::Min(high, x); }
#else
HWY_INLINE Vector at_least(Vector x, Vector low) { return hn::IfThenElse(x < low, low, x); }
HWY_INLINE Vector at_most(Vector x, Vector high) { return hn::IfThenElse(x > high, high, x); }
#endif

HWY_INLINE Vector clamp(Vector x, float low, float high) {
  return at_most(at_least(x, splat(low)), splat(high));
}

// These take sums, where a zero's sign does not matter. Arm then needs one instruction, not two.
#if HWY_ARCH_ARM_A64 && HWY_TARGET != HWY_SCALAR
HWY_INLINE Vector raise_sum(Vector x, float low) {
  return Vector(vmaxq_f32(x.raw, splat(low).raw));
}
HWY_INLINE Vector lower_sum(Vector x, float high) {
  return Vector(vminq_f32(x.raw, splat(high).raw));
}
#else
HWY_INLINE Vector raise_sum(Vector x, float low) { return at_least(x, splat(low)); }
HWY_INLINE Vector lower_sum(Vector x, float high) { return at_most(x, splat(high)); }
#endif

HWY_INLINE Vector clamp_sum(Vector x, float low, float high) {
  return lower_sum(raise_sum(x, low), high);
}

/// Rows of `count` elements, which start at these offsets in both x and y.
struct Rows {
  const float* x;
  float* y;
  const int64_t* offsets;
  int64_t rows;
  int64_t count;
};

HWY_INLINE Rows one_row(const float* x, float* y, int64_t count) {
  static constexpr int64_t no_offset = 0;
  return {x, y, &no_offset, 1, count};
}

/// A strip of a row that fills a vector.
struct Whole {
  HWY_INLINE Vector load(const float* row) const { return hn::LoadU(floats, row + index); }
  HWY_INLINE void store(Vector value, float* row) const { hn::StoreU(value, floats, row + index); }
  HWY_INLINE Vector keep(Vector value, float /*others*/) const { return value; }

  int64_t index;
};

// Without masks, part of a vector takes a tree of branches, which is too large to repeat.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
inline constexpr bool has_masks = true;
#define PITH_PARTIAL_ACCESS HWY_INLINE
#else
inline constexpr bool has_masks = false;
#define PITH_PARTIAL_ACCESS HWY_NOINLINE inline
#endif

PITH_PARTIAL_ACCESS Vector load_first(const float* x, size_t count) {
  return hn::LoadN(floats, x, count);
}
PITH_PARTIAL_ACCESS void store_first(Vector value, float* y, size_t count) {
  hn::StoreN(value, floats, y, count);
}

/// The strip that is left at a row's end. The other lanes load as zero.
struct Remainder {
  HWY_INLINE Vector load(const float* row) const { return load_first(row + index, count); }
  HWY_INLINE void store(Vector value, float* row) const { store_first(value, row + index, count); }
  HWY_INLINE Vector keep(Vector value, float others) const {
    return hn::IfThenElse(hn::FirstN(floats, count), value, splat(others));
  }

  int64_t index;
  size_t count;
};

/// Calls `visit` with each Whole from `first` up to `last`, and then with any Remainder.
template <bool has_remainder = true, class Visit>
HWY_INLINE void for_each_strip(int64_t first, int64_t last, const Visit& visit) {
  for (; first + lanes <= last; first += lanes) visit(Whole{first});
  if constexpr (has_remainder && lanes > 1) {
    if (first < last) visit(Remainder{first, static_cast<size_t>(last - first)});
  }
}

}  // namespace pith::runtime::PITH_TARGET

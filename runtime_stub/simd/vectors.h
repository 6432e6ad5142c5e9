// The vectors that the target being compiled computes in, and the ways to walk a row with them.
#pragma once

#include "runtime_stub/simd/target.h"

#ifndef PITH_HALF_ARITHMETIC
#include "runtime_stub/simd/float_vectors.h"
#elif PITH_NEON
#include "runtime_stub/simd/half_vectors.h"
#else
#include "runtime_stub/simd/emulated_vectors.h"
#endif

namespace pith::runtime::PITH_TARGET {

#ifndef PITH_HALF_ARITHMETIC
using namespace float32;
#endif

inline constexpr int panel_vectors = panel_rows / lanes;

HWY_INLINE Vector clamp(Vector x, float low, float high) {
  return lowered_to(raised_to(x, splat(low)), splat(high));
}

/// Rows of `count` elements, which start at these offsets in both x and y.
struct Rows {
  const T* x;
  T* y;
  const int64_t* offsets;
  int64_t rows;
  int64_t count;
};

HWY_INLINE Rows one_row(const T* x, T* y, int64_t count) {
  static constexpr int64_t no_offset = 0;
  return {x, y, &no_offset, 1, count};
}

/// A strip of a row that fills a vector, or several side by side.
template <int count>
struct Band {
  static constexpr int strips = count;

  HWY_INLINE Vector load(const auto* row) const { return PITH_TARGET::load(row + index); }
  HWY_INLINE void store(Vector value, auto* row) const { PITH_TARGET::store(value, row + index); }
  HWY_INLINE void load(const T* row, Vector (&values)[count]) const {
#if PITH_NEON
    // This instruction for two vectors is quicker than the one that compilers choose.
    if constexpr (count == 2 && sizeof(Vector) == lanes * sizeof(T)) {
      const uint8x16x2_t pair = vld1q_u8_x2(reinterpret_cast<const uint8_t*>(row + index));
      for (int i = 0; i < count; ++i) values[i] = __builtin_bit_cast(Vector, pair.val[i]);
      return;
    }
#endif
    PITH_UNROLL
    for (int i = 0; i < count; ++i) values[i] = load(row + i * lanes);
  }
  HWY_INLINE void store(const Vector (&values)[count], T* row) const {
    PITH_UNROLL
    for (int i = 0; i < count; ++i) store(values[i], row + i * lanes);
  }

  int64_t index;
};

using Whole = Band<1>;

/// The strip that is left at a row's end. The other lanes load as zero.
struct Remainder {
  static constexpr int strips = 1;

  HWY_INLINE Vector load(const auto* row) const { return load_first(row + index, count); }
  HWY_INLINE void store(Vector value, auto* row) const { store_first(value, row + index, count); }

  HWY_INLINE void load(const T* row, Vector (&values)[1]) const { values[0] = load(row); }
  HWY_INLINE void store(const Vector (&values)[1], T* row) const { store(values[0], row); }

  int64_t index;
  size_t count;
};

#ifndef PITH_HALF_ARITHMETIC
/// Puts `others` into the lanes beyond a strip.
HWY_INLINE Vector only_inside(Whole /*strip*/, Vector value, float /*others*/) { return value; }
HWY_INLINE Vector only_inside(Remainder strip, Vector value, float others) {
  return hn::IfThenElse(hn::FirstN(floats, strip.count), value, splat(others));
}
#endif

/// Calls `visit` with each Whole from `first` up to `last`, and then with any Remainder.
template <bool has_remainder = true, class Visit>
HWY_INLINE void for_each_strip(int64_t first, int64_t last, const Visit& visit) {
  for (; first + lanes <= last; first += lanes) visit(Whole{first});
  if constexpr (has_remainder && lanes > 1) {
    if (first < last) visit(Remainder{first, static_cast<size_t>(last - first)});
  }
}

}  // namespace pith::runtime::PITH_TARGET

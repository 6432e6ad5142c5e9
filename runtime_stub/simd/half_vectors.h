// Vectors of half floats on Arm, with the operations of float_vectors.h. Highway has these only
// where the whole program is compiled for them.
#pragma once

#include "runtime_stub/simd/target.h"

namespace pith::runtime::PITH_TARGET {

using Vector = float16x8_t;

inline constexpr int64_t lanes = 8;

HWY_INLINE Vector splat(float value) { return vdupq_n_f16(static_cast<float16_t>(value)); }
HWY_INLINE Vector splat_element(const Half* x) {
  return vld1q_dup_f16(reinterpret_cast<const float16_t*>(x));
}
HWY_INLINE Vector load(const float16_t* x) { return vld1q_f16(x); }
HWY_INLINE Vector load(const Half* x) { return load(reinterpret_cast<const float16_t*>(x)); }
HWY_INLINE void store(Vector value, Half* y) { vst1q_f16(reinterpret_cast<float16_t*>(y), value); }

inline constexpr hn::Full128<uint16_t> half_bits;

PITH_PARTIAL_ACCESS Vector load_first(const Half* x, size_t count) {
  const auto* bits = reinterpret_cast<const uint16_t*>(x);
  return vreinterpretq_f16_u16(hn::LoadN(half_bits, bits, count).raw);
}
PITH_PARTIAL_ACCESS void store_first(Vector value, Half* y, size_t count) {
  const hn::Vec128<uint16_t> bits(vreinterpretq_u16_f16(value));
  hn::StoreN(bits, half_bits, reinterpret_cast<uint16_t*>(y), count);
}

HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector c) { return vfmaq_f16(c, a, b); }
HWY_INLINE Vector multiply_subtract(Vector a, Vector b, Vector c) { return vfmsq_f16(c, a, b); }
HWY_INLINE Vector magnitude(Vector x) { return vabsq_f16(x); }
/// Computes 2^(n - 15) from 1024 + n, for n from 1 to 30, and 0 from 1024.
HWY_INLINE Vector power_of_two(Vector rounded) {
  return vreinterpretq_f16_u16(vshlq_n_u16(vreinterpretq_u16_f16(rounded), 10));
}
HWY_INLINE Vector if_negative(Vector x, Vector yes, Vector no) {
  return vbslq_f16(vcltzq_f16(x), yes, no);
}

HWY_INLINE Vector at_least(Vector x, Vector low) { return vbslq_f16(vcltq_f16(x, low), low, x); }
HWY_INLINE Vector at_most(Vector x, Vector high) { return vbslq_f16(vcgtq_f16(x, high), high, x); }
HWY_INLINE Vector raised_to(Vector x, Vector low) { return vmaxq_f16(x, low); }
HWY_INLINE Vector lowered_to(Vector x, Vector high) { return vminq_f16(x, high); }
HWY_INLINE Vector greater(Vector a, Vector b) { return vmaxq_f16(a, b); }

template <int lane>
HWY_INLINE Vector multiply_add_lane(Vector a, Vector b, Vector c) {
  return vfmaq_laneq_f16(c, a, b, lane);
}

}  // namespace pith::runtime::PITH_TARGET

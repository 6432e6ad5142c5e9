// Vectors of float32, by Highway. The scalar target has one lane, and rounds `multiply_add` twice.
#pragma once

#include "runtime_stub/simd/target.h"

#if HWY_TARGET == HWY_SCALAR
// This target has no instructions of its own, so sharing these does no harm.
#include "runtime_stub/math/half.h"
#include "runtime_stub/system/overflow.h"
#endif

namespace pith::runtime::PITH_TARGET::float32 {

inline constexpr hn::ScalableTag<float> floats;
inline constexpr hn::RebindToSigned<decltype(floats)> int32s;
using Vector = hn::Vec<decltype(floats)>;
using Int32Vector = hn::Vec<decltype(int32s)>;

inline constexpr int64_t lanes = hn::MaxLanes(floats);

HWY_INLINE Vector splat(float value) { return hn::Set(floats, value); }
HWY_INLINE Vector splat_element(const float* x) { return splat(*x); }
HWY_INLINE Vector load(const float* x) { return hn::LoadU(floats, x); }
HWY_INLINE void store(Vector value, float* y) { hn::StoreU(value, floats, y); }

PITH_PARTIAL_ACCESS Vector load_first(const float* x, size_t count) {
  return hn::LoadN(floats, x, count);
}
PITH_PARTIAL_ACCESS void store_first(Vector value, float* y, size_t count) {
  hn::StoreN(value, floats, y, count);
}

template <class Narrow, class Tag>
HWY_INLINE hn::Vec<Tag> load_widened(Tag tag, const void* values, int64_t index) {
  const hn::Rebind<Narrow, Tag> narrow;
  return hn::PromoteTo(tag, hn::LoadU(narrow, static_cast<const Narrow*>(values) + index));
}

#if HWY_TARGET == HWY_SCALAR
HWY_INLINE Vector load(const Half* x) { return splat(math::to_float(*x)); }
HWY_INLINE Vector splat_element(const Half* x) { return load(x); }
HWY_NOINLINE inline void store(Vector value, Half* y) {
  if (math::overflows_half(value.raw)) raise_overflow();
  *y = math::to_half(value.raw);
}
HWY_INLINE Vector load_first(const Half* x, size_t /*count*/) { return load(x); }
HWY_INLINE void store_first(Vector value, Half* y, size_t /*count*/) { store(value, y); }
#else
inline constexpr hn::Rebind<hwy::float16_t, decltype(floats)> halves;
inline constexpr hn::RebindToUnsigned<decltype(halves)> half_bits;

HWY_INLINE Vector from_half_bits(hn::Vec<decltype(half_bits)> bits) {
  return hn::PromoteTo(floats, hn::BitCast(halves, bits));
}
/// Raises the flag of an overflow, which Highway's conversion asks x86 to suppress.
HWY_INLINE hn::Vec<decltype(half_bits)> to_half_bits(Vector value) {
#if !HWY_ARCH_X86
  return hn::BitCast(half_bits, hn::DemoteTo(halves, value));
#elif HWY_TARGET <= HWY_AVX3
  return {_mm512_cvtps_ph(value.raw, _MM_FROUND_TO_NEAREST_INT)};
#else
  return {_mm256_cvtps_ph(value.raw, _MM_FROUND_TO_NEAREST_INT)};
#endif
}

HWY_INLINE Vector splat_element(const Half* x) {
  return from_half_bits(hn::Set(half_bits, static_cast<uint16_t>(*x)));
}
HWY_INLINE Vector load(const Half* x) {
  return from_half_bits(hn::LoadU(half_bits, reinterpret_cast<const uint16_t*>(x)));
}
HWY_INLINE void store(Vector value, Half* y) {
  hn::StoreU(to_half_bits(value), half_bits, reinterpret_cast<uint16_t*>(y));
}
PITH_PARTIAL_ACCESS Vector load_first(const Half* x, size_t count) {
  return from_half_bits(hn::LoadN(half_bits, reinterpret_cast<const uint16_t*>(x), count));
}
PITH_PARTIAL_ACCESS void store_first(Vector value, Half* y, size_t count) {
  hn::StoreN(to_half_bits(value), half_bits, reinterpret_cast<uint16_t*>(y), count);
}
#endif

/// a * b + c, and c - a * b.
HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector c) { return hn::MulAdd(a, b, c); }
HWY_INLINE Vector multiply_subtract(Vector a, Vector b, Vector c) { return hn::NegMulAdd(a, b, c); }
HWY_INLINE Vector magnitude(Vector x) { return hn::Abs(x); }
/// x < 0 ? yes : no
HWY_INLINE Vector if_negative(Vector x, Vector yes, Vector no) {
  return hn::IfThenElse(x < splat(0), yes, no);
}

// These two give x where it is NaN or equal to the bound, as x86's instructions do by themselves.
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR
HWY_INLINE Vector at_least(Vector x, Vector low) { return hn::Max(low, x); }
HWY_INLINE Vector at_most(Vector x, Vector high) { return hn::Min(high, x); }
#else
HWY_INLINE Vector at_least(Vector x, Vector low) { return hn::IfThenElse(x < low, low, x); }
HWY_INLINE Vector at_most(Vector x, Vector high) { return hn::IfThenElse(x > high, high, x); }
#endif

// These do the same where a zero's sign does not matter. Arm then needs one instruction, not two.
// Of `greater`, either operand's NaN wins.
#if PITH_NEON
HWY_INLINE Vector raised_to(Vector x, Vector low) { return Vector(vmaxq_f32(x.raw, low.raw)); }
HWY_INLINE Vector lowered_to(Vector x, Vector high) { return Vector(vminq_f32(x.raw, high.raw)); }
HWY_INLINE Vector greater(Vector a, Vector b) { return raised_to(a, b); }

/// a * b[lane] + c
template <int lane>
HWY_INLINE Vector multiply_add_lane(Vector a, Vector b, Vector c) {
  return Vector(vfmaq_laneq_f32(c.raw, a.raw, b.raw, lane));
}
#else
HWY_INLINE Vector raised_to(Vector x, Vector low) { return at_least(x, low); }
HWY_INLINE Vector lowered_to(Vector x, Vector high) { return at_most(x, high); }
HWY_INLINE Vector greater(Vector a, Vector b) {
  return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b));
}
#endif

}  // namespace pith::runtime::PITH_TARGET::float32

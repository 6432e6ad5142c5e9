// The vectors of half_vectors.h, as float32 that is rounded to a half float after each operation.
//
// `multiply_add` so rounds twice, which changes the last bit of about one result in ten thousand.
#pragma once

#include "runtime_stub/simd/float_vectors.h"

namespace pith::runtime::PITH_TARGET {

using float32::lanes;

struct Vector {
  HWY_INLINE static Vector rounded(float32::Vector x) {
    return {float32::from_half_bits(float32::to_half_bits(x))};
  }

  float32::Vector wide;
};

HWY_INLINE Vector splat(float value) { return Vector::rounded(float32::splat(value)); }
HWY_INLINE Vector splat_element(const Half* x) { return {float32::splat_element(x)}; }
HWY_INLINE Vector load(const Half* x) { return {float32::load(x)}; }
HWY_INLINE void store(Vector value, Half* y) { float32::store(value.wide, y); }
HWY_INLINE Vector load_first(const Half* x, size_t count) {
  return {float32::load_first(x, count)};
}
HWY_INLINE void store_first(Vector value, Half* y, size_t count) {
  float32::store_first(value.wide, y, count);
}

HWY_INLINE Vector operator+(Vector a, Vector b) { return Vector::rounded(a.wide + b.wide); }
HWY_INLINE Vector operator-(Vector a, Vector b) { return Vector::rounded(a.wide - b.wide); }
HWY_INLINE Vector operator*(Vector a, Vector b) { return Vector::rounded(a.wide * b.wide); }
HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector c) {
  return Vector::rounded(float32::multiply_add(a.wide, b.wide, c.wide));
}
HWY_INLINE Vector multiply_subtract(Vector a, Vector b, Vector c) {
  return Vector::rounded(float32::multiply_subtract(a.wide, b.wide, c.wide));
}

HWY_INLINE Vector magnitude(Vector x) { return {float32::magnitude(x.wide)}; }
HWY_INLINE Vector power_of_two(Vector rounded) {
  return {float32::from_half_bits(hn::ShiftLeft<10>(float32::to_half_bits(rounded.wide)))};
}
HWY_INLINE Vector if_negative(Vector x, Vector yes, Vector no) {
  return {float32::if_negative(x.wide, yes.wide, no.wide)};
}
HWY_INLINE Vector at_least(Vector x, Vector low) { return {float32::at_least(x.wide, low.wide)}; }
HWY_INLINE Vector at_most(Vector x, Vector high) { return {float32::at_most(x.wide, high.wide)}; }
HWY_INLINE Vector raised_to(Vector x, Vector low) { return at_least(x, low); }
HWY_INLINE Vector lowered_to(Vector x, Vector high) { return at_most(x, high); }
HWY_INLINE Vector greater(Vector a, Vector b) { return {float32::greater(a.wide, b.wide)}; }

}  // namespace pith::runtime::PITH_TARGET

// Transcendental functions of a vector, from arithmetic alone. The polynomials are minimax fits.
#pragma once

#include "runtime_stub/simd/polynomial.h"

namespace pith::runtime::PITH_TARGET {

/// Adding this rounds to an integer n, and leaves n as a float's biased exponent in the low bits.
inline constexpr float rounder = 0x1.8p23F + 127;

/// Computes 2^n from n + rounder, for n from -126 to 127.
HWY_INLINE Vector power_of_two(Vector rounded) {
  return hn::BitCast(floats, hn::ShiftLeft<23>(hn::BitCast(int32s, rounded)));
}

/// Holds x as n * log(2) + r, where n is an integer and |r| is at most log(2) / 2.
struct Reduced {
  HWY_INLINE explicit Reduced(Vector x, float lift = 0)
      : rounded(hn::MulAdd(x, splat(1.44269504F), splat(rounder + lift))),
        n(rounded - splat(rounder + lift)) {
    // The first part of log(2) is short, so that its product with n is exact.
    r = hn::MulAdd(n, splat(2.12194440e-4F), hn::MulAdd(n, splat(-0.693359375F), x));
  }

  /// (exp(r) - 1 - r) / r^2
  HWY_INLINE Vector curve() const {
    static constexpr Polynomial fit{0.5F, 1.6666542e-1F, 4.166628e-2F, 8.366659e-3F, 1.3946579e-3F};
    return fit(r);
  }
  HWY_INLINE Vector exp_of_r() const {
    static constexpr Polynomial fit{1.0F,         1.0F,         0.5F,         1.6666542e-1F,
                                    4.166628e-2F, 8.366659e-3F, 1.3946579e-3F};
    return fit(r);
  }

  /// n + lift + rounder
  Vector rounded;
  Vector n;
  Vector r;
};

HWY_INLINE Vector exponential(Vector x) {
  const Reduced reduced(clamp(x, -105, 89));
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return hn::MulByFloorPow2(reduced.exp_of_r(), reduced.n);
#else
  // 2^n alone may be out of range where the result is not.
  const Vector half = hn::MulAdd(reduced.n, splat(0.5F), splat(rounder));
  const Vector rest = reduced.rounded - (half - splat(rounder));
  return reduced.exp_of_r() * power_of_two(half) * power_of_two(rest);
#endif
}

/// 2^32 * exp(x), for x from -105 to 0. The factor keeps it a normal number.
HWY_INLINE Vector lifted_exponential(Vector x) {
  const Reduced reduced(x, 32);
  return reduced.exp_of_r() * power_of_two(reduced.rounded);
}

/// x must be at most 0. A masked score becomes 0 without underflowing, which is slow on some CPUs.
HWY_INLINE Vector softmax_term(Vector x) {
  return hn::IfThenZeroElse(x < splat(-104), lifted_exponential(x)) * splat(0x1p-32F);
}

/// exp(x) - 1, for |x| up to 87.
HWY_INLINE Vector exponential_minus_one(Vector x) {
  const Reduced reduced(x);
  const Vector scale = power_of_two(reduced.rounded);
  const Vector fraction = hn::MulAdd(reduced.curve(), reduced.r * reduced.r, reduced.r);
  return hn::MulAdd(scale, fraction, scale - splat(1));
}

/// log(1 + x), for x from 0 to 1, as 2 * atanh(s / 2).
HWY_INLINE Vector log_of_one_plus(Vector x) {
  const Vector s = x / hn::MulAdd(x, splat(0.5F), splat(1));
  static constexpr Polynomial fit{1.0F,         8.333335e-2F, 1.2499587e-2F,
                                  2.236019e-3F, 4.177727e-4F, 1.19262215e-4F};
  return s * fit(s * s);
}

/// Returns erfc(x * sqrt(2)) - 1, for x from 0 up. The polynomial fits the eighth root of erfc,
/// which vanishes beside the 1 from x = 2.8 on.
HWY_INLINE Vector tails_less_one(Vector x) {
  static constexpr Polynomial root{1.0F,           -1.9947107e-1F, -1.3926217e-1F,
                                   -5.8985096e-3F, 2.6324546e-2F,  1.1079258e-3F,
                                   -4.1482197e-3F, 1.025054e-3F,   -8.010846e-5F};
  Vector power = root(lowered_to(x, splat(2.8F)));
  power = power * power;
  power = power * power;
  return multiply_add(power, power, splat(-1));
}

HWY_INLINE Vector error_function(Vector x) {
  const Vector size = hn::Abs(x);
  static constexpr Polynomial fit{1.1283791F,   -3.7612626e-1F, 1.12836e-1F, -2.6854444e-2F,
                                  5.189535e-3F, -8.020841e-4F,  7.889119e-5F};
  const Vector near = size * fit(x * x);
  const Vector far = tails_less_one(size * splat(0.70710678F));
  return hn::CopySign(hn::IfThenElse(size < splat(1), near, far), x);
}

HWY_INLINE Vector hyperbolic_tangent(Vector x) {
  const Vector grown = exponential_minus_one(at_most(hn::Abs(x + x), splat(20)));
  return hn::CopySign(grown / (grown + splat(2)), x);
}

HWY_INLINE Vector sigmoid(Vector x) {
  const Vector small = lifted_exponential(raised_to(hn::Neg(hn::Abs(x)), splat(-105)));
  const Vector large = splat(0x1p32F);
  return hn::IfThenElse(x < splat(0), small, large) / (small + large);
}

HWY_INLINE Vector silu(Vector x) { return x * sigmoid(x); }

HWY_INLINE Vector gelu(Vector x) {
  const Vector half = x * splat(0.5F);
  const Vector size = hn::Abs(half);
  return multiply_subtract(size, tails_less_one(size), half);
}

/// (1 + tanh(u)) / 2 is sigmoid(2 * u).
HWY_INLINE Vector gelu_tanh(Vector x) {
  return x * sigmoid(x * multiply_add(x * x, splat(7.13548163e-2F), splat(1.59576912F)));
}

HWY_INLINE Vector softplus(Vector x) {
  return at_least(x, splat(0)) + log_of_one_plus(exponential(hn::Neg(hn::Abs(x))));
}

float log_of_sum(float sum) {
  const Int32Vector bits = hn::BitCast(int32s, splat(sum));
  const Vector exponent = hn::ConvertTo(floats, hn::ShiftRight<23>(bits)) - splat(127);
  const Vector mantissa = hn::Or(hn::BitCast(floats, bits & hn::Set(int32s, 0x7fffff)), splat(1));
  const Vector log =
      hn::MulAdd(exponent, splat(0.693147181F), log_of_one_plus(mantissa - splat(1)));
  return sum >= 1 ? hn::GetLane(log) : sum;
}

}  // namespace pith::runtime::PITH_TARGET

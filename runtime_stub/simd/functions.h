// Transcendental functions of a vector, from arithmetic alone. The polynomials are minimax fits.
#pragma once

#include "runtime_stub/simd/vectors.h"

namespace pith::runtime::PITH_TARGET {

/// first + x * (second + x * ...)
template <class... Floats>
HWY_INLINE Vector polynomial(Vector x, float first, Floats... others) {
  if constexpr (sizeof...(others) == 0) {
    return splat(first);
  } else {
    return hn::MulAdd(polynomial(x, others...), x, splat(first));
  }
}

/// Adding this rounds to an integer n, and leaves n as a float's biased exponent in the low bits.
inline constexpr float rounder = 0x1.8p23F + 127;

/// Computes 2^n from n + rounder, for n from -126 to 127.
HWY_INLINE Vector power_of_two(Vector rounded) {
  return hn::BitCast(floats, hn::ShiftLeft<23>(hn::BitCast(int32s, rounded)));
}

/// Holds x as n * log(2) + r, where n is an integer and |r| is at most log(2) / 2.
struct Reduced {
  HWY_INLINE explicit Reduced(Vector x)
      : rounded(hn::MulAdd(x, splat(1.44269504F), splat(rounder))), n(rounded - splat(rounder)) {
    // The first part of log(2) is short, so that its product with n is exact.
    r = hn::MulAdd(n, splat(2.12194440e-4F), hn::MulAdd(n, splat(-0.693359375F), x));
  }

  /// (exp(r) - 1 - r) / r^2
  HWY_INLINE Vector curve() const {
    return polynomial(r, 0.5F, 1.6666542e-1F, 4.166628e-2F, 8.366659e-3F, 1.3946579e-3F);
  }
  HWY_INLINE Vector exp_of_r() const {
    return hn::MulAdd(hn::MulAdd(curve(), r, splat(1)), r, splat(1));
  }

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

/// x must be at most 0. A masked score becomes 0 without underflowing, which is slow on some CPUs.
HWY_INLINE Vector softmax_term(Vector x) {
  const Reduced reduced(x);
  const Vector raised = reduced.exp_of_r() * power_of_two(reduced.rounded + splat(32));
  return hn::IfThenZeroElse(x < splat(-104), raised) * splat(0x1p-32F);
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
  return s * polynomial(s * s, 1.0F, 8.333335e-2F, 1.2499587e-2F, 2.236019e-3F, 4.177727e-4F,
                        1.19262215e-4F);
}

/// Returns the chance that a standard normal variable exceeds x, to within 1e-7, for x from 0 up.
HWY_INLINE Vector normal_tail(Vector x) {
  const Vector log2 =
      polynomial(x, -1.0F, -1.1511083F, -4.5917296e-1F, -5.262841e-2F, 7.2868457e-3F,
                 -3.2902736e-4F, -9.96919e-5F, 2.013107e-5F, -1.1807906e-6F);
  const Vector rounded = log2 + splat(rounder);
  const Vector fraction = polynomial(log2 - (rounded - splat(rounder)), 1.0F, 6.93147e-1F,
                                     2.4022242e-1F, 5.5507336e-2F, 9.671513e-3F, 1.3264724e-3F);
  return hn::IfThenZeroElse(x > splat(6), fraction * power_of_two(rounded));
}

HWY_INLINE Vector error_function(Vector x) {
  const Vector size = hn::Abs(x);
  const Vector near = size * polynomial(x * x, 1.1283791F, -3.7612626e-1F, 1.12836e-1F,
                                        -2.6854444e-2F, 5.189535e-3F, -8.020841e-4F, 7.889119e-5F);
  const Vector far = hn::MulAdd(normal_tail(size * splat(1.41421356F)), splat(-2), splat(1));
  return hn::CopySign(hn::IfThenElse(size < splat(1), near, far), x);
}

HWY_INLINE Vector hyperbolic_tangent(Vector x) {
  const Vector grown = exponential_minus_one(at_most(hn::Abs(x + x), splat(20)));
  return hn::CopySign(grown / (grown + splat(2)), x);
}

HWY_INLINE Vector sigmoid(Vector x) {
  const Vector small = exponential(hn::Neg(hn::Abs(x)));
  return hn::IfThenElse(x < splat(0), small, splat(1)) / (small + splat(1));
}

HWY_INLINE Vector silu(Vector x) { return x * sigmoid(x); }

HWY_INLINE Vector gelu(Vector x) {
  const Vector tail = normal_tail(hn::Abs(x));
  return x * hn::IfThenElse(x < splat(0), tail, splat(1) - tail);
}

/// (1 + tanh(u)) / 2 is sigmoid(2 * u).
HWY_INLINE Vector gelu_tanh(Vector x) {
  return x * sigmoid(x * polynomial(x * x, 1.59576912F, 7.13548163e-2F));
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

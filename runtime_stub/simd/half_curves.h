// The curved activations, on half floats.
#pragma once

#include "runtime_stub/simd/maps.h"
#include "runtime_stub/simd/polynomial.h"

namespace pith::runtime::PITH_HALVES_OF {
void activate(const ActivationParameters& activation, const float* x, float* y, int64_t count);
namespace half {
void to_floats(const Half* x, float* y, int64_t count);
void from_floats(const float* x, Half* y, int64_t count);
}  // namespace half
}  // namespace pith::runtime::PITH_HALVES_OF

namespace pith::runtime::PITH_TARGET {

inline void activate_in_float(const ActivationParameters& activation, const Rows& at) {
  namespace wide = runtime::PITH_HALVES_OF;
  constexpr int64_t most = 512;
  alignas(64) float values[most];
  for (int64_t r = 0; r < at.rows; ++r) {
    for (int64_t first = 0; first < at.count; first += most) {
      const int64_t count = smaller(at.count - first, most);
      wide::half::to_floats(at.x + at.offsets[r] + first, values, count);
      wide::activate(activation, values, values, count);
      wide::half::from_floats(values, at.y + at.offsets[r] + first, count);
    }
  }
}

/// It is right to within 0.0015 of |x| or of 1, whichever is less, of which the result's own
/// rounding is 0.001. The polynomial is the square root of the chance that a standard normal
/// variable lies beyond |x|.
HWY_INLINE Vector gelu(Vector x) {
  static constexpr Polynomial fit{0.70703125F,   -0.274169922F,   -0.0835571289F,
                                  0.0573425293F, -0.00896453857F, 0.00034236908F};
  const Vector size = lowered_to(magnitude(x), splat(4));
  const Vector root = fit(size);
  return multiply_subtract(size * root, root, raised_to(x, splat(0)));
}

#ifdef PITH_HALF_ARITHMETIC
/// exp(-x), for x from 0 to 16. The factor 2^8 keeps its power of two a normal number.
HWY_INLINE Vector falling_exponential(Vector x) {
  // Adding this rounds to an integer n, and leaves n + 8 as a biased exponent in the low bits.
  constexpr float rounder = 1024 + 15 + 8;
  static constexpr Polynomial fit{0x1p-8F * 0.999023438F, 0x1p-8F * -0.998535156F,
                                  0x1p-8F * 0.5078125F, 0x1p-8F * -0.166503906F};
  const Vector rounded = multiply_add(x, splat(-1.44269504F), splat(rounder));
  const Vector rest = multiply_add(rounded - splat(rounder), splat(0.69314718F), x);
  return power_of_two(rounded) * fit(rest);
}

/// max(x, 0) - |x| * e / (1 + e), where e is exp(-|x|). A polynomial stands in for the division.
HWY_INLINE Vector silu(Vector x) {
  static constexpr Polynomial over_one_plus{0.999511719F, -0.983398438F, 0.859375F, -0.522949219F,
                                            0.147949219F};
  const Vector size = lowered_to(magnitude(x), splat(16));
  const Vector e = falling_exponential(size);
  return multiply_subtract(size * e, over_one_plus(e), raised_to(x, splat(0)));
}
#endif

HWY_INLINE void apply_curve(const ActivationParameters& activation, const Rows& at) {
  if (activation.function == Activation::gelu) return unary_rows<gelu, strips_together>(at);
#ifdef PITH_HALF_ARITHMETIC
  if (activation.function == Activation::silu) return unary_rows<silu, strips_together>(at);
#endif
  activate_in_float(activation, at);
}

}  // namespace pith::runtime::PITH_TARGET

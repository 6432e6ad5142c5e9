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

// GELU and SiLU are max(x, 0) - |x| * tail(|x|), where the tail is the chance that a normal or a
// logistic variable lies beyond |x|. A root of it is near a polynomial. Both are right to within
// 0.002 of |x| or of 1, whichever is less, besides the result's own rounding.

HWY_INLINE Vector less_tail(Vector x, Vector size, Vector square_root) {
  return multiply_subtract(size * square_root, square_root, raised_to(x, splat(0)));
}

HWY_INLINE Vector gelu(Vector x) {
  static constexpr Polynomial square_root{0.70703125F,   -0.274169922F,   -0.0835571289F,
                                          0.0573425293F, -0.00896453857F, 0.00034236908F};
  const Vector size = lowered_to(magnitude(x), splat(4));
  return less_tail(x, size, square_root(size));
}

HWY_INLINE Vector silu(Vector x) {
  static constexpr Polynomial fourth_root{0.840820312F,   -0.105041504F,    -0.0223083496F,
                                          0.00710678101F, -0.000691413879F, 2.29477882e-5F};
  const Vector size = lowered_to(magnitude(x), splat(12));
  const Vector root = fourth_root(size);
  return less_tail(x, size, root * root);
}

HWY_INLINE void apply_curve(const ActivationParameters& activation, const Rows& at) {
  if (activation.function == Activation::gelu) return unary_rows<gelu, strips_together>(at);
  if (activation.function == Activation::silu) return unary_rows<silu, strips_together>(at);
  activate_in_float(activation, at);
}

}  // namespace pith::runtime::PITH_TARGET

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

HWY_INLINE void apply_curve(const ActivationParameters& activation, const Rows& at) {
  if (activation.function == Activation::gelu) return unary_rows<gelu, strips_together>(at);
  activate_in_float(activation, at);
}

}  // namespace pith::runtime::PITH_TARGET

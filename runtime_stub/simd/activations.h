// The activations. Those that are made of straight pieces are here, and the curved ones have a
// header for each type of element.
#pragma once

#include "runtime_stub/simd/maps.h"

#ifdef PITH_HALVES_OF
#include "runtime_stub/simd/half_curves.h"
#else
#include "runtime_stub/simd/float_curves.h"
#endif

namespace pith::runtime::PITH_TARGET {

/// What an activation clamps to. A bound that no element can pass is infinite, since rounding it to
/// a half float would count as an overflow.
struct Clamp {
  explicit Clamp(const ActivationParameters& activation) {
    constexpr float most = sizeof(T) == 2 ? 65504 : infinity;
    if (activation.function == Activation::relu) low = 0;
    if (activation.function != Activation::clamp) return;
    low = activation.alpha < -most ? -infinity : activation.alpha;
    high = activation.beta > most ? infinity : activation.beta;
  }

  float low = -infinity;
  float high = infinity;
};

HWY_INLINE Vector hard_swish(Vector x) { return x * clamp((x + splat(3)) * splat(1.0F / 6), 0, 1); }

HWY_NOINLINE inline void activate_rows(const ActivationParameters& activation, const Rows& at) {
  const float alpha = activation.alpha;
  const float beta = activation.beta;
  switch (activation.function) {
    case Activation::none:
      if (at.x == at.y) return;
      [[fallthrough]];
    case Activation::relu:
    case Activation::clamp:
      return map(at, [bounds = Clamp(activation)](Vector v) {
        return at_most(at_least(v, splat(bounds.low)), splat(bounds.high));
      });
    case Activation::leaky_relu:
      // The product that is not chosen must not overflow either.
      return map(
          at, [=](Vector v) { return if_negative(v, splat(alpha) * lowered_to(v, splat(0)), v); });
    case Activation::hard_sigmoid:
      // A steep one would overflow half floats on its way to the clamp.
      if constexpr (sizeof(T) == 2) {
        if (alpha * alpha > 1) return apply_curve(activation, at);
      }
      return map(at, [=](Vector v) { return clamp(splat(alpha) * v + splat(beta), 0, 1); });
    case Activation::hard_swish: return unary_rows<hard_swish, strips_together>(at);
    default: return apply_curve(activation, at);
  }
}

void activate(const ActivationParameters& activation, const T* x, T* y, int64_t count) {
  activate_rows(activation, one_row(x, y, count));
}

}  // namespace pith::runtime::PITH_TARGET

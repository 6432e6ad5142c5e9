// The curved activations, on float32.
#pragma once

#include "runtime_stub/simd/functions.h"
#include "runtime_stub/simd/maps.h"

namespace pith::runtime::PITH_TARGET {

HWY_INLINE void apply_curve(const ActivationParameters& activation, const Rows& at) {
  switch (activation.function) {
    case Activation::sigmoid: return unary_rows<sigmoid>(at);
    case Activation::silu: return unary_rows<silu, strips_together>(at);
    case Activation::tanh: return unary_rows<hyperbolic_tangent>(at);
    case Activation::gelu: return unary_rows<gelu, strips_together>(at);
    case Activation::gelu_tanh: return unary_rows<gelu_tanh>(at);
    case Activation::softplus: return unary_rows<softplus>(at);
    default:
      return map(at, [alpha = splat(activation.alpha)](Vector v) PITH_INLINE_LAMBDA {
        return if_negative(v, alpha * exponential_minus_one(clamp(v, -20, 0)), v);
      });
  }
}

}  // namespace pith::runtime::PITH_TARGET

// What follows a sum of products: the residual, the activation and the store.
#pragma once

#include "runtime_stub/simd/rows.h"

namespace pith::runtime::PITH_TARGET {

/// An activation, as a clamp that is applied in registers and a rest that is applied in memory.
struct SplitActivation {
  explicit SplitActivation(const ActivationParameters& activation) {
    if (activation.function == Activation::relu) {
      low = 0;
    } else if (activation.function == Activation::clamp) {
      low = activation.alpha;
      high = activation.beta;
    } else {
      has_rest = activation.function != Activation::none;
    }
  }

  float low = -infinity;
  float high = infinity;
  bool has_rest = false;
};

/// An epilogue, for kernels that finish one vector at a time. Kept by value, it stays in registers.
struct Finisher : SplitActivation {
  explicit Finisher(const Epilogue& epilogue)
      : SplitActivation(epilogue.activation),
        result(epilogue.result),
        bias(epilogue.bias),
        residual(epilogue.residual) {}

  HWY_INLINE Vector start(auto strip) const {
    return bias != nullptr ? strip.load(bias) : splat(0);
  }
  /// `output` is the index of channel 0. The activation's rest is left to the caller.
  HWY_INLINE void finish(Vector sum, auto strip, int64_t output) const {
    if (residual != nullptr) sum = sum + strip.load(residual + output);
    strip.store(clamp_sum(sum, low, high), result + output);
  }

  float* result;
  const float* bias;
  const float* residual;
};

}  // namespace pith::runtime::PITH_TARGET

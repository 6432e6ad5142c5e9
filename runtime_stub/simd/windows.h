// The inner loops of windows that keep channels apart: depthwise convolution and pooling.
#pragma once

#include "runtime_stub/simd/products.h"

namespace pith::runtime::PITH_TARGET {

/// Computes `count` outputs side by side, from the run's output `first` on. For a part of the
/// channels, `Window` gives the first value, adds a tap to a value, and stores the last.
template <int count, class Window>
HWY_INLINE void slide_over(const WindowRun run, int64_t first, const float* x, int64_t channels,
                           const Window window) {
  for_each_part(0, channels, [&](auto part) PITH_INLINE_LAMBDA {
    Vector values[count];
    PITH_UNROLL
    for (Vector& value : values) value = window.start(part);
    for (const Tap* tap = run.taps; tap != run.taps + run.tap_count; ++tap) {
      const float* input = x + (tap->input + first * run.input_step);
      PITH_UNROLL
      for (int i = 0; i < count; ++i) {
        values[i] = window.add(values[i], part.load(input + i * run.input_step), *tap, part.index);
      }
    }
    PITH_UNROLL
    for (int i = 0; i < count; ++i) {
      window.finish(values[i], part, run.output + (first + i) * run.output_step);
    }
  });
}

template <class Window>
HWY_INLINE void slide(const WindowRun& run, const float* x, int64_t channels,
                      const Window& window) {
  constexpr int together = 5;
  if (run.count < together) {
    for (int64_t i = 0; i < run.count; ++i) slide_over<1>(run, i, x, channels, window);
    return;
  }
  // The last few overlap those before them, which is quicker than taking them singly.
  for (int64_t i = 0; i < run.count; i += together) {
    slide_over<together>(run, smaller(i, run.count - together), x, channels, window);
  }
}

struct DepthwiseWindow {
  HWY_INLINE Vector start(auto part) const { return bias != nullptr ? part.load(bias) : splat(0); }
  HWY_INLINE Vector add(Vector sum, Vector input, const Tap& tap, uint64_t channel) const {
    const float* panel = weights + channel / panel_rows * panel_step + channel % panel_rows;
    return hn::MulAdd(input, load(panel + tap.index * panel_rows), sum);
  }
  HWY_INLINE void finish(Vector sum, auto part, int64_t output) const {
    if (residual != nullptr) sum = sum + part.load(residual + output);
    part.store(clamp(sum, low, high), y + output);
  }

  const float* weights;
  int64_t panel_step;
  const float* bias;
  const float* residual;
  float low;
  float high;
  float* y;
};

inline void depthwise(const WindowRun& run, const float* x, int64_t channels, const float* weights,
                      int64_t panel_step, const Epilogue& epilogue) {
  const SplitActivation activation(epilogue.activation);
  slide(run, x, channels,
        DepthwiseWindow{weights, panel_step, epilogue.bias, epilogue.residual, activation.low,
                        activation.high, epilogue.result});
  for (int64_t i = 0; activation.has_rest && i < run.count; ++i) {
    float* result = epilogue.result + run.output + i * run.output_step;
    activate(epilogue.activation, result, result, channels);
  }
}

struct MaximumWindow {
  HWY_INLINE Vector start(auto /*part*/) const { return splat(-infinity); }
  HWY_INLINE Vector add(Vector best, Vector input, const Tap&, int64_t /*channel*/) const {
    return hn::IfThenElse(hn::IsNaN(input), input, at_least(best, input));
  }
  HWY_INLINE void finish(Vector best, auto part, int64_t output) const {
    part.store(best, y + output);
  }

  float* y;
};

inline void max_pool(const WindowRun& run, const float* x, int64_t channels, float* y) {
  slide(run, x, channels, MaximumWindow{y});
}

struct AverageWindow {
  HWY_INLINE Vector start(auto /*part*/) const { return splat(0); }
  HWY_INLINE Vector add(Vector sum, Vector input, const Tap&, int64_t /*channel*/) const {
    return sum + input;
  }
  HWY_INLINE void finish(Vector sum, auto part, int64_t output) const {
    part.store(sum / splat(divisor), y + output);
  }

  float divisor;
  float* y;
};

inline void average_pool(const WindowRun& run, const float* x, int64_t channels, float divisor,
                         float* y) {
  slide(run, x, channels, AverageWindow{divisor, y});
}

}  // namespace pith::runtime::PITH_TARGET

// The inner loops of windows that keep channels apart: depthwise convolution and pooling.
#pragma once

#include "runtime_stub/simd/epilogue.h"

namespace pith::runtime::PITH_TARGET {

/// Takes the run's taps into the values of `count` outputs, from its output `first` on.
template <int count, class Window>
HWY_INLINE void take_taps(const WindowRun& run, int64_t first, const float* x, auto strip,
                          const Window& window, Vector (&values)[count]) {
  for (const Tap* tap = run.taps; tap != run.taps + run.tap_count; ++tap) {
    const float* input = x + (tap->input + first * run.input_step);
    PITH_UNROLL
    for (int i = 0; i < count; ++i) {
      values[i] = window.add(values[i], strip.load(input + i * run.input_step), *tap, strip.index);
    }
  }
}

/// Computes `count` outputs side by side, from the run's output `first` on. For a strip of the
/// channels, `Window` gives the first value, adds a tap to a value, and stores the last.
template <int count, class Window>
HWY_INLINE void slide_over(const WindowRun run, int64_t first, const float* x, int64_t channels,
                           const Window window) {
  for_each_strip(0, channels, [&](auto strip) PITH_INLINE_LAMBDA {
    Vector values[count];
    PITH_UNROLL
    for (Vector& value : values) value = window.start(strip);
    take_taps(run, first, x, strip, window, values);
    PITH_UNROLL
    for (int i = 0; i < count; ++i) {
      window.finish(values[i], strip, run.output + (first + i) * run.output_step);
    }
  });
}

/// How many outputs of a run are computed side by side.
inline constexpr int side_by_side = 5;

template <class Window>
HWY_INLINE void slide(const WindowRun& run, const float* x, int64_t channels,
                      const Window& window) {
  if (run.count < side_by_side) {
    for (int64_t i = 0; i < run.count; ++i) slide_over<1>(run, i, x, channels, window);
    return;
  }
  // The last few overlap those before them, which is quicker than taking them singly.
  for (int64_t i = 0; i < run.count; i += side_by_side) {
    slide_over<side_by_side>(run, smaller(i, run.count - side_by_side), x, channels, window);
  }
}

/// Windows with more taps are summed pairwise: each half by itself, so that no sum drifts.
inline constexpr int64_t most_taps_in_a_row = 256;

template <int count, class Window>
void sum_pairwise(WindowRun run, int64_t first, const float* x, Remainder strip,
                  const Window& window, Vector (&sums)[count]) {
  Vector own[count];
  PITH_UNROLL
  for (Vector& sum : own) sum = splat(0);
  if (run.tap_count > most_taps_in_a_row) {
    const int64_t all = run.tap_count;
    run.tap_count = all / 2;
    sum_pairwise(run, first, x, strip, window, own);
    run.taps += run.tap_count;
    run.tap_count = all - run.tap_count;
    sum_pairwise(run, first, x, strip, window, own);
  } else if (strip.count == lanes) {
    take_taps(run, first, x, Whole{strip.index}, window, own);
  } else {
    take_taps(run, first, x, strip, window, own);
  }
  PITH_UNROLL
  for (int i = 0; i < count; ++i) sums[i] = sums[i] + own[i];
}

template <int count, class Window>
HWY_NOINLINE void slide_pairwise(const WindowRun& run, const float* x, int64_t channels,
                                 const Window& window) {
  for (int64_t output = 0; output < run.count; output += count) {
    const int64_t first = smaller(output, run.count - count);
    for (int64_t channel = 0; channel < channels; channel += lanes) {
      const Remainder strip{channel, static_cast<size_t>(smaller(channels - channel, lanes))};
      Vector sums[count];
      for (Vector& sum : sums) sum = window.start(strip);
      sum_pairwise(run, first, x, strip, window, sums);
      for (int i = 0; i < count; ++i) {
        window.finish(sums[i], strip, run.output + (first + i) * run.output_step);
      }
    }
  }
}

/// Takes a `Window` whose values are sums.
template <class Window>
HWY_INLINE void slide_sums(const WindowRun& run, const float* x, int64_t channels,
                           const Window& window) {
  if (run.tap_count <= most_taps_in_a_row) return slide(run, x, channels, window);
  if (run.count < side_by_side) return slide_pairwise<1>(run, x, channels, window);
  slide_pairwise<side_by_side>(run, x, channels, window);
}

/// Returns where a channel's first tap lies among a depthwise convolution's panels.
HWY_INLINE const float* first_tap(const float* weights, int64_t panel_step, uint64_t channel) {
  return weights + channel / panel_rows * panel_step + channel % panel_rows;
}

struct DepthwiseWindow : Finisher {
  HWY_INLINE Vector add(Vector sum, Vector input, const Tap& tap, int64_t channel) const {
    const float* first = first_tap(weights, panel_step, channel);
    return hn::MulAdd(input, load(first + tap.index * panel_rows), sum);
  }

  const float* weights;
  int64_t panel_step;
};

inline void activate_run(const WindowRun& run, int64_t channels, const Epilogue& epilogue,
                         const SplitActivation& activation) {
  for (int64_t i = 0; activation.has_rest && i < run.count; ++i) {
    float* result = epilogue.result + run.output + i * run.output_step;
    activate_rows(epilogue.activation, one_row(result, result, channels));
  }
}

void depthwise(const WindowRun& run, const float* x, int64_t channels, const float* weights,
               int64_t panel_step, const Epilogue& epilogue) {
  const DepthwiseWindow window{Finisher(epilogue), weights, panel_step};
  slide_sums(run, x, channels, window);
  activate_run(run, channels, epilogue, window);
}

/// Neighbouring outputs of a line, which read each of their inputs once.
template <int taps, int stride>
struct DepthwiseGroup {
  static constexpr int size = 7;
  static constexpr int span = (size - 1) * stride + taps;

  HWY_INLINE void add_line(auto strip, int64_t input, const float* line_taps,
                           Vector (&sums)[size]) const {
    Vector weights[taps];
    PITH_UNROLL
    for (int tap = 0; tap < taps; ++tap) weights[tap] = load(line_taps + tap * panel_rows);
    PITH_UNROLL
    for (int position = 0; position < span; ++position, input += channels) {
      if (HWY_UNLIKELY((inside >> position & 1) == 0)) continue;
      const Vector value = strip.load(x + input);
      PITH_UNROLL
      for (int i = 0; i < size; ++i) {
        const int tap = position - i * stride;
        if (tap >= 0 && tap < taps) sums[i] = hn::MulAdd(value, weights[tap], sums[i]);
      }
    }
  }

  const float* x;
  int64_t channels;
  /// A bit for each of the positions that it spans.
  uint32_t inside;
};

/// Returns the bits below `count`, which is clamped to what a word has.
constexpr uint32_t low_bits(int64_t count) { return (1U << larger(smaller(count, 31), 0)) - 1; }

template <int taps, int stride>
void depthwise_line(const DepthwiseLine& place, const float* x, int64_t channels,
                    const float* weights, int64_t panel_step, const Epilogue& epilogue) {
  using Group = DepthwiseGroup<taps, stride>;
  const Finisher finisher(epilogue);
  const DepthwiseLine line = place;
  for (int64_t first = 0; first < line.outputs; first += Group::size) {
    const int64_t count = smaller(line.outputs - first, Group::size);
    const int64_t origin = line.start + first * stride;
    const int64_t output = line.output + first * channels;
    const Group group{x, channels, low_bits(line.inputs - origin) & ~low_bits(-origin)};
    for_each_strip<has_masks>(0, channels, [&](auto strip) PITH_INLINE_LAMBDA {
      Vector sums[Group::size];
      PITH_UNROLL
      for (Vector& sum : sums) sum = finisher.start(strip);
      const float* own = first_tap(weights, panel_step, strip.index);
      for (const Tap* tap = line.lines; tap != line.lines + line.line_count; ++tap) {
        group.add_line(strip, tap->input + origin * channels, own + tap->index * panel_rows, sums);
      }
      PITH_UNROLL
      for (int i = 0; i < Group::size; ++i) {
        if (HWY_LIKELY(i < count)) finisher.finish(sums[i], strip, output + i * channels);
      }
    });
    float* result = epilogue.result + output;
    if (finisher.has_rest) {
      activate_rows(epilogue.activation, one_row(result, result, count * channels));
    }
  }
}

constexpr bool suits_lines(int64_t stride, int64_t channels) {
  return lanes > 1 && stride <= 2 && (has_masks || channels % lanes == 0);
}

DepthwiseLines* find_depthwise_lines(int64_t taps, int64_t stride, int64_t channels) {
  if (taps != 3 || !suits_lines(stride, channels)) return nullptr;
  return stride == 1 ? depthwise_line<3, 1> : depthwise_line<3, 2>;
}

DepthwiseLines* find_wide_depthwise_lines(int64_t taps, int64_t stride, int64_t channels) {
  if (!suits_lines(stride, channels)) return nullptr;
  if (taps == 5) return stride == 1 ? depthwise_line<5, 1> : depthwise_line<5, 2>;
  return taps == 7 && stride == 1 ? depthwise_line<7, 1> : nullptr;
}

/// A vector of output channels spans several groups, so each lane looks up its own group's input.
template <int count>
HWY_INLINE void small_groups_strip(const WindowRun& run, int64_t first, const float* x,
                                   const Groups groups, const float* weights,
                                   const Int32Vector sources, const Finisher& finisher,
                                   Remainder strip, auto load_inputs) {
  const auto lookup = hn::IndicesFromVec(floats, sources);
  Vector sums[count];
  PITH_UNROLL
  for (Vector& sum : sums) sum = finisher.start(strip);
  for (const Tap* tap = run.taps; tap != run.taps + run.tap_count; ++tap) {
    const float* inputs = x + (tap->input + first * run.input_step);
    for (int64_t k = 0; k < groups.inputs; ++k) {
      const Vector weight = load(weights + (tap->index * groups.inputs + k) * panel_rows);
      PITH_UNROLL
      for (int i = 0; i < count; ++i) {
        const Vector input =
            hn::TableLookupLanes(load_inputs(inputs + i * run.input_step + k), lookup);
        sums[i] = hn::MulAdd(input, weight, sums[i]);
      }
    }
  }
  PITH_UNROLL
  for (int i = 0; i < count; ++i) {
    finisher.finish(sums[i], strip, run.output + (first + i) * run.output_step);
  }
}

void small_groups(const WindowRun& run, const float* x, const Groups& groups, const float* weights,
                  int64_t panel_step, const Epilogue& epilogue) {
  constexpr int together = 6;
  const Finisher finisher(epilogue);
  const int64_t channels = groups.count * groups.outputs;
  int64_t group = 0;
  int64_t member = 0;
  for (int64_t channel = 0; channel < channels; channel += lanes) {
    const Remainder strip{channel, static_cast<size_t>(smaller(channels - channel, lanes))};
    const int64_t first_group = group;
    alignas(64) int32_t sources[lanes] = {};
    for (size_t lane = 0; lane < strip.count; ++lane) {
      sources[lane] = static_cast<int32_t>((group - first_group) * groups.inputs);
      if (++member < groups.outputs) continue;
      member = 0;
      ++group;
    }
    const auto compute = [&](auto load_inputs) {
      const float* inputs = x + first_group * groups.inputs;
      const float* own = first_tap(weights, panel_step, channel);
      const Int32Vector lookup = hn::Load(int32s, sources);
      for (int64_t i = 0; i < run.count; i += run.count < together ? 1 : together) {
        if (run.count < together) {
          small_groups_strip<1>(run, i, inputs, groups, own, lookup, finisher, strip, load_inputs);
        } else {
          small_groups_strip<together>(run, smaller(i, run.count - together), inputs, groups, own,
                                       lookup, finisher, strip, load_inputs);
        }
      }
    };
    // A whole vector must not reach past a position's channels.
    if (!has_masks &&
        (first_group + 1) * groups.inputs - 1 + lanes <= groups.count * groups.inputs) {
      compute([](const float* inputs) PITH_INLINE_LAMBDA { return load(inputs); });
    } else {
      const size_t span = sources[strip.count - 1] + 1;
      compute([span](const float* inputs) PITH_INLINE_LAMBDA { return load_first(inputs, span); });
    }
  }
  activate_run(run, channels, epilogue, finisher);
}

struct MaximumWindow {
  HWY_INLINE Vector start(auto /*strip*/) const { return splat(-infinity); }
  HWY_INLINE Vector add(Vector best, Vector input, const Tap&, int64_t /*channel*/) const {
    return hn::IfThenElse(hn::IsNaN(input), input, at_least(best, input));
  }
  HWY_INLINE void finish(Vector best, auto strip, int64_t output) const {
    strip.store(best, y + output);
  }

  float* y;
};

void max_pool(const WindowRun& run, const float* x, int64_t channels, float* y) {
  slide(run, x, channels, MaximumWindow{y});
}

struct AverageWindow {
  HWY_INLINE Vector start(auto /*strip*/) const { return splat(0); }
  HWY_INLINE Vector add(Vector sum, Vector input, const Tap&, int64_t /*channel*/) const {
    return sum + input;
  }
  HWY_INLINE void finish(Vector sum, auto strip, int64_t output) const {
    strip.store(sum / splat(divisor), y + output);
  }

  float divisor;
  float* y;
};

void average_pool(const WindowRun& run, const float* x, int64_t channels, float divisor, float* y) {
  slide_sums(run, x, channels, AverageWindow{divisor, y});
}

}  // namespace pith::runtime::PITH_TARGET

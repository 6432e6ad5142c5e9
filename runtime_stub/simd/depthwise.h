// Depthwise convolution: over any window, and faster over whole lines of the usual ones.
#pragma once

#include "runtime_stub/simd/windows.h"

namespace pith::runtime::PITH_TARGET {

/// Returns where a channel's first tap lies among a depthwise convolution's panels.
HWY_INLINE const T* first_tap(const T* weights, int64_t panel_step, uint64_t channel) {
  return weights + channel / panel_rows * panel_step + channel % panel_rows;
}

struct DepthwiseWindow : Finisher {
  HWY_INLINE Vector add(Vector sum, Vector input, const Tap& tap, int64_t channel) const {
    const T* own = first_tap(weights, panel_step, channel) + tap.index * panel_rows;
    // The channels that lines leave over may start where a whole vector no longer fits the panel.
    if constexpr (lanes > line_channels) {
      return multiply_add(input, load_first(own, panel_rows - channel % panel_rows), sum);
    }
    return multiply_add(input, load(own), sum);
  }

  const T* weights;
  int64_t panel_step;
};

inline void activate_run(const WindowRun& run, Range channels, const Epilogue<T>& epilogue,
                         const SplitActivation& activation) {
  for (int64_t i = 0; activation.has_rest && i < run.count; ++i) {
    T* result = epilogue.result + run.output + i * run.output_step + channels.first;
    activate_rows(epilogue.activation, one_row(result, result, channels.last - channels.first));
  }
}

void depthwise(const WindowRun& run, const Depthwise<T>& conv, int64_t first) {
  const DepthwiseWindow window{Finisher(conv.epilogue), conv.weights, conv.panel_step};
  slide_sums<1>(run, conv.x, {first, conv.channels}, window);
  activate_run(run, {first, conv.channels}, conv.epilogue, window);
}

void wide_depthwise(const WindowRun& run, const Depthwise<T>& conv, int64_t first) {
  if (run.tap_count <= most_taps_in_a_row || run.count < side_by_side)
    return depthwise(run, conv, first);
  const DepthwiseWindow window{Finisher(conv.epilogue), conv.weights, conv.panel_step};
  slide_pairwise<side_by_side>(run, conv.x, {first, conv.channels}, window);
  activate_run(run, {first, conv.channels}, conv.epilogue, window);
}

/// Replaces each line's pointers outside a range.
HWY_NOINLINE inline void point_to_zeros(const T** pointers, int64_t lines, int64_t span,
                                        Range inside, const T* zeros) {
  const auto replace = [&](int64_t at) {
    PITH_ROLL
    for (int64_t line = 0; line < lines; ++line) pointers[line * span + at] = zeros;
  };
  for (int64_t at = 0; at < smaller(inside.first, span); ++at) replace(at);
  for (int64_t at = larger(inside.last, 0); at < span; ++at) replace(at);
}

/// Neighbouring outputs of a line, which read each of their inputs once. They read through
/// pointers, which lead to zeros in the padding, so that the loop over channels has no branches.
template <int taps, int stride>
class DepthwiseGroup {
 public:
  static constexpr int size = 7;

  HWY_INLINE DepthwiseGroup(const DepthwiseLine& line, const Depthwise<T>& conv, const T* zeros,
                            int64_t first)
      : lines_(line.line_count) {
    const int64_t origin = line.start + first * stride;
    for (int64_t i = 0; i < lines_; ++i) {
      taps_[i] = line.lines[i].index * panel_rows;
      // Addresses are numbers until those beyond the line's ends have been replaced.
      const int64_t input = line.lines[i].input + line.offset + origin * conv.channels;
      uintptr_t address = reinterpret_cast<uintptr_t>(conv.x) + input * sizeof(T);
      PITH_UNROLL
      for (int at = 0; at < span; ++at, address += conv.channels * sizeof(T)) {
        inputs_[i * span + at] = reinterpret_cast<const T*>(address);  // NOLINT(*-int-to-ptr)
      }
    }
    if (origin < 0 || origin + span > line.inputs) {
      point_to_zeros(inputs_, lines_, span, {-origin, line.inputs - origin}, zeros);
    }
    PITH_UNROLL
    for (int i = 0; i < size; ++i) {
      outputs_[i] = line.output + smaller(first + i, line.outputs - 1) * conv.channels;
    }
  }

  /// The band lies within one panel. Its strips share the loads of the pointers.
  template <class Strips>
  HWY_INLINE void compute(Strips band, const Depthwise<T>& conv, const Finisher& finisher) const {
    Vector sums[size][Strips::strips];
    for (Vector& sum : sums[0]) sum = splat(0);
    if (finisher.bias != nullptr) band.load(finisher.bias, sums[0]);
    PITH_UNROLL
    for (int i = 1; i < size; ++i) {
      for (int s = 0; s < Strips::strips; ++s) sums[i][s] = sums[0][s];
    }
    const T* weights = first_tap(conv.weights, conv.panel_step, band.index);
    for (int64_t line = 0; line < lines_; ++line) {
      add_line(inputs_ + line * span, band, weights + taps_[line], sums);
    }
    // Outputs beyond the line's end have the last one's place, and so must be stored before it.
    finisher.finish_all(sums, band, outputs_);
  }

 private:
  static constexpr int span = (size - 1) * stride + taps;

  template <int strips>
  HWY_INLINE static void add_line(const T* const* inputs, auto band, const T* first,
                                  Vector (&sums)[size][strips]) {
    Vector weights[taps][strips];
    PITH_UNROLL
    for (int i = 0; i < taps * strips; ++i) {
      weights[i / strips][i % strips] = load(first + i / strips * panel_rows + i % strips * lanes);
    }
    PITH_UNROLL
    for (int position = 0; position < span; ++position) {
      Vector values[strips];
      band.load(inputs[position], values);
      PITH_UNROLL
      for (int i = 0; i < size; ++i) {
        const int tap = position - i * stride;
        for (int s = 0; s < strips && tap >= 0 && tap < taps; ++s) {
          sums[i][s] = multiply_add(values[s], weights[tap][s], sums[i][s]);
        }
      }
    }
  }

  int64_t lines_;
  int64_t outputs_[size];
  /// The index of each line's first weight in a panel.
  int64_t taps_[most_depthwise_lines];
  const T* inputs_[most_depthwise_lines * span];
};

template <int taps, int stride>
void depthwise_line(const DepthwiseLine& line, const Depthwise<T>& operands, const T* zeros) {
  using Group = DepthwiseGroup<taps, stride>;
  // Only Arm has the registers for two.
  constexpr int strips = PITH_NEON ? 2 : 1;
  const Depthwise<T> conv = operands;
  const Finisher finisher(conv.epilogue);
  const int64_t channels = conv.channels / line_channels * line_channels;
  for (int64_t first = 0; first < line.outputs; first += Group::size) {
    const Group group(line, conv, zeros, first);
    int64_t channel = 0;
    for (; channel + strips * lanes <= channels; channel += strips * lanes) {
      group.compute(Band<strips>{channel}, conv, finisher);
    }
    if (strips * lanes > line_channels && channel < channels) {
      if constexpr (strips > 1) {
        group.compute(Whole{channel}, conv, finisher);
      } else {
        group.compute(Remainder{channel, line_channels}, conv, finisher);
      }
    }
    if (!finisher.has_rest) continue;
    const WindowRun run{.count = smaller(line.outputs - first, Group::size),
                        .output = line.output + first * conv.channels,
                        .output_step = conv.channels};
    if (channels == conv.channels) {
      T* result = finisher.result + run.output;
      activate_rows(conv.epilogue.activation, one_row(result, result, run.count * channels));
    } else {
      activate_run(run, {0, channels}, conv.epilogue, finisher);
    }
  }
}

DepthwiseLines<T>* find_depthwise_lines(int64_t taps, int64_t stride) {
  if (lanes == 1 || taps != 3 || stride > 2) return nullptr;
  return stride == 1 ? depthwise_line<3, 1> : depthwise_line<3, 2>;
}

DepthwiseLines<T>* find_wide_depthwise_lines(int64_t taps, int64_t stride) {
  if (lanes == 1 || stride > 2) return nullptr;
  if (taps == 5) return stride == 1 ? depthwise_line<5, 1> : depthwise_line<5, 2>;
  return taps == 7 && stride == 1 ? depthwise_line<7, 1> : nullptr;
}

}  // namespace pith::runtime::PITH_TARGET

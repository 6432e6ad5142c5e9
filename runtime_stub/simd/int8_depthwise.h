// Depthwise convolution of bytes, by dot products down the window.
//
// Four lines of inputs are first interleaved, so that a word holds one channel's bytes from one
// column. The weights lie so in their panels. Neighbouring outputs then share those words.
#pragma once

#include "runtime_stub/simd/int8_vectors.h"

namespace pith::runtime::PITH_TARGET {
namespace {

constexpr int32_t depthwise_flips = takes_signed_inputs ? 0 : sign_flips;
constexpr int depthwise_outputs = lanes == 1 ? 1 : 4;

/// Makes a panel's words from the bytes at `offset` in four lines.
HWY_INLINE void interleave(const int8_t* const (&lines)[4], int64_t offset, int32_t* words) {
#if PITH_NEON
  const auto line = [&](int index) { return vld1q_s8(lines[index] + offset); };
  const auto store = [&](int8x16_t upper, int8x16_t lower, int32_t* y) {
    const int16x8x2_t pairs = {{vreinterpretq_s16_s8(upper), vreinterpretq_s16_s8(lower)}};
    vst2q_s16(reinterpret_cast<int16_t*>(y), pairs);
  };
  const int8x16x2_t upper = vzipq_s8(line(0), line(1));
  const int8x16x2_t lower = vzipq_s8(line(2), line(3));
  store(upper.val[0], lower.val[0], words);
  store(upper.val[1], lower.val[1], words + panel_rows / 2);
#else
  const hn::RebindToUnsigned<decltype(int32s)> uint32s;
  PITH_UNROLL
  for (int64_t i = 0; i < panel_rows; i += lanes) {
    const auto line = [&](int index) PITH_INLINE_LAMBDA {
      return load_widened<uint8_t>(uint32s, lines[index], offset + i);
    };
    const auto word = line(0) | hn::ShiftLeft<8>(line(1)) | hn::ShiftLeft<16>(line(2)) |
                      hn::ShiftLeft<24>(line(3));
    hn::StoreU(hn::BitCast(int32s, word) ^ splat_word(depthwise_flips), int32s, words + i);
  }
#endif
}

/// One panel of a line.
template <class Extent>
struct DepthwisePanel {
  template <int count>
  HWY_INLINE void convolve(int64_t output) const {
    Words sums[count];
    PITH_UNROLL
    for (Words& sum : sums) sum = reload_words(start);
    const int32_t* tap = weights;
    int64_t group = 0;
    do {
      const int32_t* x =
          line.scratch + (group * line.positions + output * line.stride) * panel_rows;
      const int32_t* const end = tap + line.taps * panel_rows;
      do {
        const Words taps = load_words(tap);
        PITH_UNROLL
        for (int i = 0; i < count; ++i) {
          const Words inputs = reload_words(x + i * line.stride * panel_rows);
          sums[i] = words_of([&](int v) PITH_INLINE_LAMBDA {
            return add_dots(sums[i].parts[v], inputs.parts[v], taps.parts[v]);
          });
        }
        x += line.dilation * panel_rows;
        tap += panel_rows;
      } while (tap != end);
      group = group + 1 < line.groups ? group + 1 : 0;
    } while (tap != weights + weight_lines * panel_rows);

    const Words factors = load_words(multipliers);
    PITH_UNROLL
    for (int i = 0; i < count; ++i) {
      extent.store(narrow(multiply_fixed(sums[i], factors)), y + (output + i) * channels);
    }
  }

  /// The usual window's weights stay in registers.
  HWY_INLINE void convolve_three() const {
    const Words taps[3] = {load_words(weights), load_words(weights + panel_rows),
                           load_words(weights + 2 * panel_rows)};
    const Words factors = load_words(multipliers);
    for (int64_t output = 0; output < line.outputs; ++output) {
      Words sums = reload_words(start);
      PITH_UNROLL
      for (int tap = 0; tap < 3; ++tap) {
        const int32_t* const x = line.scratch + (output * line.stride + tap) * panel_rows;
        sums = words_of([&](int v) PITH_INLINE_LAMBDA {
          return add_dots(sums.parts[v], hn::LoadU(int32s, x + v * lanes), taps[tap].parts[v]);
        });
      }
      extent.store(narrow(multiply_fixed(sums, factors)), y + output * channels);
    }
  }

  HWY_INLINE void run() const {
    if (weight_lines == 3 && line.taps == 3 && line.dilation == 1) return convolve_three();
    int64_t output = 0;
    for (; output + depthwise_outputs <= line.outputs; output += depthwise_outputs) {
      convolve<depthwise_outputs>(output);
    }
    for (; output < line.outputs; ++output) convolve<1>(output);
  }

  const Int8DepthwiseLine& line;
  const Narrower& narrow;
  const int32_t* start;
  const int32_t* weights;
  int64_t weight_lines;
  const int32_t* multipliers;
  int8_t* y;
  int64_t channels;
  Extent extent;
};

}  // namespace

void depthwise_int8(const Int8DepthwiseLine& given, const Int8Weights& given_weights,
                    const Requantization& requantization) {
  // A store of bytes might change anything that is not a copy.
  const Int8DepthwiseLine line = given;
  const Int8Weights weights = given_weights;
  const Requantization to = requantization;
  const Narrower narrow(to.result);
  const int64_t weight_lines = weights.columns / 4;

  const Words padding = splat_words(
      static_cast<int32_t>(static_cast<uint8_t>(to.x_zero) * 0x01010101U) ^ depthwise_flips);
  for (int64_t group = 0; group < line.groups; ++group) {
    int32_t* const words = line.scratch + group * line.positions * panel_rows;
    for (int64_t i = 0; i < line.leading; ++i) store_words(padding, words + i * panel_rows);
    for (int64_t i = line.leading + line.inside; i < line.positions; ++i) {
      store_words(padding, words + i * panel_rows);
    }
  }

  const auto convolve = [&]<class Extent>(int64_t channel, Extent extent) PITH_INLINE_LAMBDA {
    for (int64_t group = 0; group < line.groups; ++group) {
      const int8_t* const* const four = line.lines + 4 * group;
      const int8_t* const lines[4] = {four[0], four[1], four[2], four[3]};
      int32_t* words = line.scratch + (group * line.positions + line.leading) * panel_rows;
      for (int64_t i = 0; i < line.inside; ++i, words += panel_rows) {
        interleave(lines, i * weights.channels + channel, words);
      }
    }
    int32_t start[panel_rows];
    store_words(first_sums(to, weights.sums, channel), start);
    const DepthwisePanel<Extent> panel{line,
                                       narrow,
                                       start,
                                       weights.panels + channel * weight_lines,
                                       weight_lines,
                                       to.multipliers + channel,
                                       to.result.y + channel,
                                       weights.channels,
                                       extent};
    panel.run();
  };
  for_each_panel(weights.channels, convolve);
}

}  // namespace pith::runtime::PITH_TARGET

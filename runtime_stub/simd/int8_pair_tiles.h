// The tiles of the int8 GEMM for `smmla`, which multiplies a pair of rows by a pair of channels
// over eight columns. Both operands are first paired in scratch memory, so that the tiles only
// load.
#pragma once

#include "runtime_stub/simd/int8_tiles.h"

namespace pith::runtime::PITH_TARGET {

inline constexpr int channel_pairs = panel_rows / 2;

/// Pairs a tile's rows, over `steps` times eight columns. The second pair goes `pair_step` further.
HWY_INLINE void pair_rows(const uint8_t* x, int64_t step, int64_t steps, uint8_t* y,
                          int64_t pair_step) {
  const auto wide = [&](int row) { return vreinterpretq_u64_u8(vld1q_u8(x + row * step)); };
  for (; steps >= 2; steps -= 2, x += 16, y += 32) {
    const uint64x2x2_t upper = {{wide(0), wide(1)}};
    const uint64x2x2_t lower = {{wide(2), wide(3)}};
    vst2q_u64(reinterpret_cast<uint64_t*>(y), upper);
    vst2q_u64(reinterpret_cast<uint64_t*>(y + pair_step), lower);
  }
  if (steps == 0) return;
  vst1q_u8(y, vcombine_u8(vld1_u8(x), vld1_u8(x + step)));
  vst1q_u8(y + pair_step, vcombine_u8(vld1_u8(x + 2 * step), vld1_u8(x + 3 * step)));
}

/// Pairs the channels of two lines of a panel.
HWY_INLINE void pair_lines(const Words& first, const Words& second, int32_t* y) {
  PITH_UNROLL
  for (int v = 0; v < panel_vectors; ++v) {
    const int32x4x2_t words = {{first.parts[v].raw, second.parts[v].raw}};
    vst2q_s32(y + 2 * v * lanes, words);
  }
}

/// `start(pair)` gives what the sums of four pairs of channels start from.
HWY_INLINE TileSums<int8_rows, 1> multiply_pairs(const uint8_t* inputs, int64_t pair_step,
                                                 const int32_t* lines, int64_t steps,
                                                 const auto& start) {
  // Each holds two channels of the upper row, and then of the lower.
  int32x4_t sums[2][channel_pairs];
  PITH_UNROLL
  for (int i = 0; i < 2 * channel_pairs; i += panel_vectors) {
    const Words four = start(i % channel_pairs);
    for (int v = 0; v < panel_vectors; ++v) {
      sums[i / channel_pairs][i % channel_pairs + v] = four.parts[v].raw;
    }
  }

  const auto* x = reinterpret_cast<const int8_t*>(inputs);
  const auto* weights = reinterpret_cast<const int8_t*>(lines);
  do {
    const int8x16_t rows[2] = {vld1q_s8(x), vld1q_s8(x + pair_step)};
    PITH_UNROLL
    for (int pair = 0; pair < channel_pairs; ++pair, weights += 16) {
      const int8x16_t two = vld1q_s8(weights);
      for (int half = 0; half < 2; ++half) {
        sums[half][pair] = vmmlaq_s32(sums[half][pair], rows[half], two);
      }
    }
    x += 16;
  } while (--steps > 0);

  TileSums<int8_rows, 1> tile;
  PITH_UNROLL
  for (int r = 0; r < int8_rows; ++r) {
    tile.of[r][0] = words_of([&](int v) PITH_INLINE_LAMBDA {
      const int64x2_t a = vreinterpretq_s64_s32(sums[r / 2][2 * v]);
      const int64x2_t b = vreinterpretq_s64_s32(sums[r / 2][2 * v + 1]);
      return Int32Vector(vreinterpretq_s32_s64(r % 2 == 0 ? vzip1q_s64(a, b) : vzip2q_s64(a, b)));
    });
  }
  return tile;
}

class PairedOperands {
 public:
  /// Takes as many rows as make whole tiles.
  HWY_INLINE PairedOperands(const TileInputs& inputs, int64_t rows, int64_t lines, int64_t row_step,
                            uint8_t* scratch)
      : rows(rows / int8_rows * int8_rows),
        steps_((lines + 1) / 2),
        pair_step_(2 * row_step),
        inputs_(scratch),
        weights_(reinterpret_cast<int32_t*>(scratch + rows * row_step)) {
    for (int64_t row = 0; row < this->rows; row += int8_rows) {
      pair_rows(inputs.first + row * inputs.row_step, inputs.row_step, steps_,
                scratch + row * row_step, pair_step_);
    }
  }

  /// Does one panel, and has `finish` take each tile.
  template <class Finish>
  HWY_NOINLINE void multiply(const Int8Tiles& job, const Finish finish) const {
    pair_weights(job.weights, job.lines);
    int32_t start[2 * panel_rows];
    PITH_UNROLL
    for (int pair = 0; pair < channel_pairs; ++pair) {
      const int32x2_t two = vld1_s32(job.start + 2 * pair);
      vst1q_s32(start + 4 * pair, vcombine_s32(two, two));
    }
    const auto four = [&](int pair)
                          PITH_INLINE_LAMBDA { return reload_words(start + pair * lanes); };
    const PairedOperands self = *this;
    for (int64_t row = 0; row < self.rows; row += int8_rows) {
      const uint8_t* const x = self.inputs_ + row / 2 * self.pair_step_;
      finish(row, multiply_pairs(x, self.pair_step_, self.weights_, self.steps_, four));
    }
  }

  const int64_t rows;

 private:
  HWY_INLINE void pair_weights(const int32_t* line, int64_t lines) const {
    int32_t* y = weights_;
    const auto read = [&](int64_t index) PITH_INLINE_LAMBDA {
      return words_of(
          [&](int v) { return hn::LoadU(int32s, line + index * panel_rows + v * lanes); });
    };
    for (; lines >= 2; lines -= 2, line += 2 * panel_rows, y += 2 * panel_rows) {
      pair_lines(read(0), read(1), y);
    }
    if (lines == 1) pair_lines(read(0), splat_words(0), y);
  }

  /// How many times eight columns there are.
  int64_t steps_;
  int64_t pair_step_;
  const uint8_t* inputs_;
  int32_t* weights_;
};

}  // namespace pith::runtime::PITH_TARGET

// The tiles of the int8 GEMM for `smmla`, which multiplies a pair of rows by a pair of channels
// over eight columns. Both operands are first paired in scratch memory, so that the tiles only
// load.
#pragma once

#include "runtime_stub/simd/int8_tiles.h"

namespace pith::runtime::PITH_TARGET {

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
      pair_rows(inputs.first + row * inputs.row_step, inputs.row_step, scratch + row * row_step);
    }
  }

  /// Does one panel, and has `finish` take each tile.
  template <class Finish>
  HWY_NOINLINE void multiply(const Int8Tiles& job, const Finish finish) const {
    pair_weights(job.weights, job.lines);
    int32_t start[2 * panel_rows];
    PITH_UNROLL
    for (int pair = 0; pair < pairs; ++pair) {
      const int32x2_t two = vld1_s32(job.start + 2 * pair);
      vst1q_s32(start + 4 * pair, vcombine_s32(two, two));
    }
    const PairedOperands self = *this;
    for (int64_t row = 0; row < self.rows; row += int8_rows) {
      finish(row, self.multiply_tile(row, start));
    }
  }

  const int64_t rows;

 private:
  static constexpr int pairs = panel_rows / 2;

  HWY_INLINE void pair_rows(const uint8_t* x, int64_t step, uint8_t* y) const {
    const auto wide = [&](int row) { return vreinterpretq_u64_u8(vld1q_u8(x + row * step)); };
    const int64_t pair_step = pair_step_;
    int64_t left = steps_;
    for (; left >= 2; left -= 2, x += 16, y += 32) {
      const uint64x2x2_t upper = {{wide(0), wide(1)}};
      const uint64x2x2_t lower = {{wide(2), wide(3)}};
      vst2q_u64(reinterpret_cast<uint64_t*>(y), upper);
      vst2q_u64(reinterpret_cast<uint64_t*>(y + pair_step), lower);
    }
    if (left == 0) return;
    vst1q_u8(y, vcombine_u8(vld1_u8(x), vld1_u8(x + step)));
    vst1q_u8(y + pair_step, vcombine_u8(vld1_u8(x + 2 * step), vld1_u8(x + 3 * step)));
  }

  HWY_INLINE void pair_weights(const int32_t* line, int64_t lines) const {
    int32_t* y = weights_;
    const auto interleave = [&](const auto& second) PITH_INLINE_LAMBDA {
      PITH_UNROLL
      for (int i = 0; i < panel_rows; i += lanes) {
        const int32x4x2_t words = {{vld1q_s32(line + i), second(i)}};
        vst2q_s32(y + 2 * i, words);
      }
    };
    for (; lines >= 2; lines -= 2, line += 2 * panel_rows, y += 2 * panel_rows) {
      interleave([&](int i) { return vld1q_s32(line + panel_rows + i); });
    }
    if (lines == 1) interleave([](int) { return vdupq_n_s32(0); });
  }

  HWY_INLINE TileSums<int8_rows, 1> multiply_tile(int64_t row, const int32_t* start) const {
    // Each holds two channels of the upper row, and then of the lower.
    int32x4_t sums[2][pairs];
    PITH_UNROLL
    for (int i = 0; i < 2 * pairs; i += panel_vectors) {
      const Words four = reload_words(start + i % pairs * lanes);
      for (int v = 0; v < panel_vectors; ++v) sums[i / pairs][i % pairs + v] = four.parts[v].raw;
    }

    const auto* x = reinterpret_cast<const int8_t*>(inputs_ + row / 2 * pair_step_);
    const auto* weights = reinterpret_cast<const int8_t*>(weights_);
    int64_t left = steps_;
    do {
      const int8x16_t inputs[2] = {vld1q_s8(x), vld1q_s8(x + pair_step_)};
      PITH_UNROLL
      for (int pair = 0; pair < pairs; ++pair, weights += 16) {
        const int8x16_t two = vld1q_s8(weights);
        for (int half = 0; half < 2; ++half) {
          sums[half][pair] = vmmlaq_s32(sums[half][pair], inputs[half], two);
        }
      }
      x += 16;
    } while (--left > 0);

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

  /// How many times eight columns there are.
  int64_t steps_;
  int64_t pair_step_;
  const uint8_t* inputs_;
  int32_t* weights_;
};

}  // namespace pith::runtime::PITH_TARGET

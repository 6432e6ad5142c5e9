// The tile of the blockwise GEMM: a few rows by a few vectors of channels, in slots of a vector
// each.
//
// A slot is some channels of one row. For `smmla` it is two channels of each of two rows, and both
// operands are paired eight columns at a time. Arm's tiles leave registers for a float beside each
// sum.
#pragma once

#include "runtime_stub/simd/int8_tiles.h"

namespace pith::runtime::PITH_TARGET {

template <class Dots>
struct BlockwiseTile {
  static constexpr int rows = int8_rows;
  static constexpr int vectors = PITH_NEON ? 2 : int8_panels * panel_vectors;
  static constexpr int width = vectors * lanes;

#ifdef PITH_MATRIX_PRODUCT
  static constexpr int row_slots = rows / 2;
  static constexpr int channel_slots = 2 * vectors;
#else
  static constexpr int row_slots = rows;
  static constexpr int channel_slots = vectors;
#endif

  template <class Slot>
  using Slots = Slot[row_slots][channel_slots];

  static HWY_INLINE void for_each_slot(const auto& visit) {
    PITH_UNROLL
    for (int c = 0; c < channel_slots; ++c) {
      PITH_UNROLL
      for (int r = 0; r < row_slots; ++r) visit(r, c);
    }
  }

#ifdef PITH_MATRIX_PRODUCT
  static HWY_INLINE TileInputs stage(const ByteRows& x, uint8_t* scratch, int64_t row_step) {
    for (int64_t row = 0; row < x.count; row += 2) {
      const auto* upper = reinterpret_cast<const uint64_t*>(x.first + row * x.step);
      auto* y = reinterpret_cast<uint64_t*>(scratch + row * row_step);
      for (int64_t i = 0; i < x.words / 2; i += 2) {
        const uint64x2x2_t pair = {{vld1q_u64(upper + i), vld1q_u64(upper + x.step / 8 + i)}};
        vst2q_u64(y + 2 * i, pair);
      }
    }
    return {scratch, row_step};
  }

  static HWY_INLINE void store_lines(Int32Vector first, Int32Vector second, int vector,
                                     int32_t* y) {
    const int32x4x2_t pair = {{first.raw, second.raw}};
    vst2q_s32(y + 2 * vector * lanes, pair);
  }

  static HWY_INLINE void add(Slots<Int32Vector>& sums, const TileInputs& x, int64_t column,
                             int64_t end, const int32_t* lines) {
    const auto* inputs = reinterpret_cast<const int8_t*>(x.first) + 2 * column;
    do {
      PITH_UNROLL
      for (int half = 0; half < 2; ++half, inputs += 16, lines += 2 * width) {
        for_each_slot([&](int r, int c) PITH_INLINE_LAMBDA {
          sums[r][c].raw = vmmlaq_s32(sums[r][c].raw, vld1q_s8(inputs + 2 * r * x.row_step),
                                      vreinterpretq_s8_s32(vld1q_s32(lines + c * lanes)));
        });
      }
    } while ((column += 16) < end);
  }

  static HWY_INLINE Vector of_rows(const float* first, int64_t step, int r) {
    first += 2 * r * step;
    return Vector(vcombine_f32(vld1_dup_f32(first), vld1_dup_f32(first + step)));
  }

  static HWY_INLINE Vector of_channels(const float* all, int c) {
    const float32x2_t pair = vld1_f32(all + 2 * c);
    return Vector(vcombine_f32(pair, pair));
  }

  static HWY_INLINE void store_slot(Vector slot, int r, int c, float (&y)[rows][width]) {
    vst1_f32(&y[2 * r][2 * c], vget_low_f32(slot.raw));
    vst1_f32(&y[2 * r + 1][2 * c], vget_high_f32(slot.raw));
  }
#else
  static HWY_INLINE TileInputs stage(const ByteRows& x, uint8_t* scratch, int64_t row_step) {
    return stage_inputs<Dots>(x, scratch, row_step);
  }

  /// Stores two lines of one vector of channels, among those of the tile.
  static HWY_INLINE void store_lines(Int32Vector first, Int32Vector second, int vector,
                                     int32_t* y) {
    hn::StoreU(first, int32s, y + vector * lanes);
    hn::StoreU(second, int32s, y + vector * lanes + width);
  }

  /// Adds the products of the columns from `column` up to `end`.
  static HWY_INLINE void add(Slots<Int32Vector>& sums, const TileInputs& x, int64_t column,
                             int64_t end, const int32_t* lines) {
#if PITH_NEON && defined(PITH_DOT_PRODUCT)
    const auto add_lane = [&]<int lane>() PITH_INLINE_LAMBDA {
      for_each_slot([&](int r, int c) PITH_INLINE_LAMBDA {
        const int32x4_t weights = vld1q_s32(lines + lane * width + c * lanes);
        const uint8x16_t inputs = vld1q_u8(x.first + r * x.row_step + column);
        sums[r][c].raw = vdotq_laneq_s32(sums[r][c].raw, vreinterpretq_s8_s32(weights),
                                         vreinterpretq_s8_u8(inputs), lane);
      });
    };
    do {
      add_lane.template operator()<0>();
      add_lane.template operator()<1>();
      add_lane.template operator()<2>();
      add_lane.template operator()<3>();
      lines += 4 * width;
    } while ((column += 16) < end);
#else
    do {
      PITH_UNROLL
      for (int part = 0; part < Dots::parts; ++part) {
        Int32Vector weights[vectors];
        PITH_UNROLL
        for (int c = 0; c < vectors; ++c) {
          weights[c] = Dots::weight_part(hn::LoadU(int32s, lines + c * lanes), part);
        }
        PITH_UNROLL
        for (int r = 0; r < rows; ++r) {
          int32_t word;
          __builtin_memcpy(&word, x.first + r * x.row_step + part * x.part_step + column, 4);
          PITH_UNROLL
          for (int c = 0; c < vectors; ++c) {
            sums[r][c] = Dots::add(sums[r][c], splat_word(word), weights[c]);
          }
        }
      }
      lines += width;
    } while ((column += 4) < end);
#endif
  }

  /// These two lay out a number for each row, or for each channel, as a slot has those.
  static HWY_INLINE Vector of_rows(const float* first, int64_t step, int r) {
    return splat(first[r * step]);
  }
  static HWY_INLINE Vector of_channels(const float* all, int c) { return load(all + c * lanes); }

  static HWY_INLINE void store_slot(Vector slot, int r, int c, float (&y)[rows][width]) {
    store(slot, &y[r][c * lanes]);
  }
#endif
};

}  // namespace pith::runtime::PITH_TARGET

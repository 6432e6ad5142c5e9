// The tiles of the int8 GEMM: a few rows by a few panels, whose sums stay in registers.
#pragma once

#include "runtime_stub/simd/int8_vectors.h"
#include "runtime_stub/simd/integer_panels.h"

namespace pith::runtime::PITH_TARGET {

inline constexpr int int8_panels = lanes == 16 ? 4 : 1;
inline constexpr int int8_rows = lanes == 1 ? 1 : PITH_NEON ? 4 : 6;

/// Rows of inputs as tiles read them: each part of their words is `part_step` from the last.
struct TileInputs {
  const uint8_t* first;
  int64_t row_step;
  int64_t part_step;
};

struct ByteRows {
  const uint8_t* first;
  int64_t step;
  int64_t count;
  int64_t words;
  bool is_signed;
};

/// Returns the rows with the sign and in the parts that tiles take. They may be where they were.
template <class Dots>
TileInputs stage_inputs(const ByteRows rows, uint8_t* scratch, int64_t row_step) {
  const bool flips = rows.is_signed != takes_signed_inputs;
  if (!flips && Dots::parts == 1) return {rows.first, rows.step, 0};
  const Int32Vector flip = splat_word(flips ? sign_flips : 0);
  for (int64_t row = 0; row < rows.count; ++row) {
    const auto* x = reinterpret_cast<const int32_t*>(rows.first + row * rows.step);
    auto* const y = reinterpret_cast<int32_t*>(scratch + row * Dots::parts * row_step);
    const auto stage = [&](int64_t i, Int32Vector words) PITH_INLINE_LAMBDA {
      for (int part = 0; part < Dots::parts; ++part) {
        hn::StoreU(Dots::input_part(words ^ flip, part), int32s, y + part * row_step / 4 + i);
      }
    };
    int64_t i = 0;
    for (; i + lanes <= rows.words; i += lanes) stage(i, hn::LoadU(int32s, x + i));
    if (i < rows.words) stage(i, hn::LoadN(int32s, x + i, rows.words - i));
  }
  return {scratch, Dots::parts * row_step, row_step};
}

struct Int8Tiles {
  TileInputs inputs;
  const int32_t* weights;
  /// How many words of a row, and so lines of a panel, there are.
  int64_t lines;
  /// What each channel's sum starts from, and how far that lies from one row's to the next's.
  const int32_t* start;
  int64_t start_step = 0;
};

template <int rows, int panels>
struct TileSums {
  Words of[rows][panels];
};

#if PITH_NEON && defined(PITH_DOT_PRODUCT)
/// Adds four lines, with one load for each row.
template <int rows>
HWY_INLINE void add_by_lanes(TileSums<rows, 1>& sums, const uint8_t* x, int64_t row_step,
                             const int32_t* line, int64_t upcoming) {
  int8x16_t inputs[rows];
  PITH_UNROLL
  for (int r = 0; r < rows; ++r) inputs[r] = vreinterpretq_s8_u8(vld1q_u8(x + r * row_step));
  const auto add = [&]<int lane>() PITH_INLINE_LAMBDA {
    fetch_line(line + lane * panel_rows, upcoming);
    const Words weights = load_words(line + lane * panel_rows);
    PITH_UNROLL
    for (int i = 0; i < rows * panel_vectors; ++i) {
      int32x4_t& sum = sums.of[i / panel_vectors][0].parts[i % panel_vectors].raw;
      sum = vdotq_laneq_s32(sum, vreinterpretq_s8_s32(weights.parts[i % panel_vectors].raw),
                            inputs[i / panel_vectors], lane);
    }
  };
  add.template operator()<0>();
  add.template operator()<1>();
  add.template operator()<2>();
  add.template operator()<3>();
}
#endif

/// `upcoming` is how many bytes from the weights lie the lines to fetch meanwhile.
template <class Dots, int rows, int panels>
HWY_INLINE TileSums<rows, panels> multiply_tile(const Int8Tiles& job, int64_t row,
                                                int64_t upcoming) {
  TileSums<rows, panels> sums;
  PITH_UNROLL
  for (int i = 0; i < rows * panels; ++i) {
    const int64_t own = PITH_NEON ? 0 : (row + i / panels) * job.start_step;
    sums.of[i / panels][i % panels] = reload_words(job.start + own + i % panels * panel_rows);
  }

  const int64_t panel_words = job.lines * panel_rows;
  const uint8_t* x = job.inputs.first + row * job.inputs.row_step;
  const int32_t* line = job.weights;
#if PITH_NEON && defined(PITH_DOT_PRODUCT)
  for (int64_t turns = job.lines / 4; turns > 0; --turns, x += 16, line += 4 * panel_rows) {
    add_by_lanes(sums, x, job.inputs.row_step, line, upcoming);
  }
#endif
  for (; line != job.weights + panel_words; x += 4, line += panel_rows) {
    fetch_line(line, upcoming);
    PITH_UNROLL
    for (int part = 0; part < Dots::parts; ++part) {
      Words weights[panels];
      PITH_UNROLL
      for (int p = 0; p < panels; ++p) {
        const Words stored = load_words(line + p * panel_words);
        weights[p] = words_of(
            [&](int v) PITH_INLINE_LAMBDA { return Dots::weight_part(stored.parts[v], part); });
      }
      PITH_UNROLL
      for (int r = 0; r < rows; ++r) {
        int32_t word;
        __builtin_memcpy(&word, x + r * job.inputs.row_step + part * job.inputs.part_step, 4);
        PITH_UNROLL
        for (int i = 0; i < panels * panel_vectors; ++i) {
          Int32Vector& sum = sums.of[r][i / panel_vectors].parts[i % panel_vectors];
          sum =
              Dots::add(sum, splat_word(word), weights[i / panel_vectors].parts[i % panel_vectors]);
        }
      }
    }
  }
  return sums;
}

/// Does the rows from `row` up to `end`, and has `finish` take each tile.
template <class Dots, int panels, int rows = int8_rows, class Finish>
HWY_NOINLINE void multiply_tiles(const Int8Tiles job, int64_t row, int64_t end,
                                 const Finish finish) {
  // The first tiles each fetch one of the next panels.
  for (int64_t tile = 0; row + rows <= end; row += rows, ++tile) {
    const int64_t upcoming = tile < panels ? (panels + tile) * job.lines * line_bytes : 0;
    finish(row, multiply_tile<Dots, rows, panels>(job, row, upcoming));
  }
  if constexpr (rows > 1) {
    if (row < end)
      multiply_tiles<Dots, panels, PITH_NEON ? rows / 2 : rows - 1>(job, row, end, finish);
  }
}

}  // namespace pith::runtime::PITH_TARGET

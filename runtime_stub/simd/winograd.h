// The transforms of Winograd's F(4 x 4, 3 x 3). Each is one along an axis, applied to both in turn.
//
// The points are 0, a, -a, b, -b and infinity. With a and b near reciprocals, rounding errors are a
// few times smaller than with the textbook's 1 and 2. The divisions of Lagrange's formula are left
// to the outputs' transform, which runs least often.
#pragma once

#include "runtime_stub/simd/gemm.h"

namespace pith::runtime::PITH_TARGET {

namespace winograd {

inline constexpr float a = 0.625F;
inline constexpr float b = 1.5F;

/// The points at which a filter's transform is one of its taps, as a bit for each.
inline constexpr uint64_t corners = 0b100001'000000'000000'000000'000000'100001;

constexpr int64_t tap_of_corner(int64_t point) {
  return (point < patch_span ? 0 : 6) + (point % 2 == 0 ? 0 : 2);
}

/// factor * x + y
HWY_INLINE Vector scaled(float factor, Vector x, Vector y) {
  return multiply_add(splat(factor), x, y);
}

/// Writes the values at the two points `point` and `-point`.
HWY_INLINE void at_pair(float point, Vector even, Vector odd, Vector* pair) {
  pair[0] = multiply_add(splat(point), odd, even);
  pair[1] = multiply_subtract(splat(point), odd, even);
}

HWY_INLINE void transform_inputs(const Vector (&x)[patch_span], Vector (&y)[patch_span]) {
  const Vector even_a = scaled(-b * b, x[2], x[4]);
  const Vector odd_a = scaled(-b * b, x[1], x[3]);
  at_pair(b, scaled(-a * a, x[2], x[4]), scaled(-a * a, x[1], x[3]), y + 3);
  y[0] = scaled(-a * a, scaled(-b * b, x[0], x[2]), even_a);
  y[5] = scaled(-a * a, odd_a, scaled(-b * b, x[3], x[5]));
  at_pair(a, even_a, odd_a, y + 1);
}

/// The values at a pair of points are divided by the positive one.
HWY_INLINE void transform_taps(Vector first, Vector middle, Vector last, Vector (&y)[patch_span]) {
  const Vector even_a = scaled(a, last, splat(1 / a) * first);
  const Vector even_b = scaled(b, last, splat(1 / b) * first);
  y[0] = first;
  y[1] = even_a + middle;
  y[2] = even_a - middle;
  y[3] = even_b + middle;
  y[4] = even_b - middle;
  y[5] = last;
}

HWY_INLINE void transform_outputs(const Vector (&x)[patch_span], Vector (&y)[patch_size]) {
  constexpr float at_a = 1 / (2 * a * (a * a - b * b));
  constexpr float at_b = 1 / (2 * b * (b * b - a * a));
  const Vector even_a = x[1] + x[2];
  const Vector even_b = x[3] + x[4];
  const Vector odd_a = x[1] - x[2];
  const Vector odd_b = x[3] - x[4];
  y[0] = scaled(at_a, even_a, scaled(at_b, even_b, splat(1 / (a * a * b * b)) * x[0]));
  y[1] = scaled(at_a * a, odd_a, splat(at_b * b) * odd_b);
  y[2] = scaled(at_a * a * a, even_a, splat(at_b * b * b) * even_b);
  y[3] = scaled(at_a * a * a * a, odd_a, scaled(at_b * b * b * b, odd_b, x[5]));
}

/// Leaves out `ends` of the values at each end.
HWY_INLINE void store_all(const Vector (&values)[patch_span], T* y, int64_t step, int ends = 0) {
  y += ends * step;
  PITH_UNROLL
  for (int i = ends; i < patch_span - ends; ++i) {
    const Vector value = values[i];
#if PITH_NEON
    // Compilers do not choose the store that also steps, which saves an addition for each.
    if constexpr (sizeof value == lanes * sizeof(T)) {
      const auto bytes = __builtin_bit_cast(uint8x16_t, value);
      asm volatile("st1 {%1.16b}, [%0], %2"
                   : "+r"(y)
                   : "w"(bytes), "r"(step * sizeof(T))
                   : "memory");
      continue;
    }
#endif
    store(value, y);
    y += step;
  }
}

}  // namespace winograd

void transform_inputs(const Patch& patch, const T* x, const T* zeros, int64_t channels, T* points,
                      int64_t point_step) {
  const T* pixels[patch_span][patch_span];
  for (int64_t row = 0; row < patch_span; ++row) {
    const int64_t last = row >= patch.first_row && row < patch.last_row ? patch.last_column : 0;
    PITH_UNROLL
    for (int64_t column = 0; column < patch_span; ++column) {
      const int64_t index = patch.corner + row * patch.row_step + column * patch.column_step;
      pixels[row][column] = column >= patch.first_column && column < last ? x + index : zeros;
    }
  }
  // Arm's registers hold the points of half the columns. Reading the pixels twice is quicker than
  // spilling the others.
  constexpr int at_once = PITH_NEON ? patch_span / 2 : patch_span;
  const auto transform = [&](auto strip, int first) PITH_INLINE_LAMBDA {
    Vector by_column[at_once][patch_span];
    Vector transformed[patch_span];
    PITH_UNROLL
    for (int row = 0; row < patch_span; ++row) {
      Vector line[patch_span];
      PITH_UNROLL
      for (int i = 0; i < patch_span; ++i) line[i] = strip.load(pixels[row][i]);
      winograd::transform_inputs(line, transformed);
      PITH_UNROLL
      for (int i = 0; i < at_once; ++i) by_column[i][row] = transformed[first + i];
    }
    PITH_UNROLL
    for (int i = 0; i < at_once; ++i) {
      winograd::transform_inputs(by_column[i], transformed);
      winograd::store_all(transformed, points + (first + i) * point_step + strip.index,
                          patch_span * point_step);
    }
  };
  for_each_strip(0, channels, [&](auto strip) PITH_INLINE_LAMBDA {
    PITH_UNROLL
    for (int first = 0; first < patch_span; first += at_once) transform(strip, first);
  });
}

void transform_filters(const T* panel, int64_t tap_step, int64_t count, T* points,
                       int64_t point_step) {
  for (int64_t index = 0; index < count; index += lanes) {
    const auto tap = [&](int i) PITH_INLINE_LAMBDA { return load(panel + i * tap_step + index); };
    Vector columns[3][patch_span];
    PITH_UNROLL
    for (int i = 0; i < 3; ++i)
      winograd::transform_taps(tap(i), tap(3 + i), tap(6 + i), columns[i]);
    PITH_UNROLL
    for (int row = 0; row < patch_span; ++row) {
      Vector transformed[patch_span];
      winograd::transform_taps(columns[0][row], columns[1][row], columns[2][row], transformed);
      winograd::store_all(transformed, points + row * patch_span * point_step + index, point_step,
                          winograd::corners >> (row * patch_span) & 1);
    }
  }
}

void multiply_points(const PanelGemm<T>& first, uint64_t points, const PointSteps& steps,
                     const FilterTaps<T>& filters) {
  constexpr int64_t taps = 9;
  KRange<T> k_range = first.k_ranges[0];
  PanelGemm<T> product = first;
  product.k_ranges = &k_range;
  // Each point fetches an equal part of the upcoming taps.
  const Upcoming& next = first.upcoming;
  const int64_t parts = next.panels > 0 ? patch_points / taps / next.panels : 1;
  const int64_t tap_step = next.panel_step / taps;
  const int64_t bytes = next.bytes / parts;
  // The panels are whole and few, so tiles of one width cover them.
  const int64_t panels = smaller(first.last_channel / panel_rows, most_panels_for(first.rows));
  const EvenSplit rows = split_rows(first.rows, panels);
  const int64_t tiles = rows.shares * first.last_channel / (panels * panel_rows);
  Fetcher fetcher({next.address, smaller(next.panels, 1), 0, bytes}, k_range.length / step_columns,
                  tiles);
  const auto tile = [&](int64_t height) {
#ifdef PITH_HAS_LANE_TILE
    static constexpr TileFunction by_lanes[] = {multiply_by_turns<1>, multiply_by_turns<2>,
                                                multiply_by_turns<3>, multiply_by_turns<4>,
                                                multiply_by_turns<5>, multiply_by_turns<6>};
    if (panels * panel_vectors == lane_tile_vectors && has_whole_turns(first))
      return by_lanes[height - 1];
#endif
    return tiles_for<T, most_tile_rows>.functions[height - 1][panels * panel_units - 1];
  };
  const TileFunction higher_tile = tile(rows[0]);
  const TileFunction lower_tile = tile(rows.least);
  const int64_t middle = rows.longer * rows[0];
  TileJob higher{.last_row = middle, .channels = first.last_channel, .outputs = first.outputs};
  TileJob lower{.first_row = middle,
                .last_row = first.rows,
                .channels = first.last_channel,
                .outputs = first.outputs + middle};
  for (; points != 0; points &= points - 1) {
    const int64_t point = __builtin_ctzll(points);
    const int64_t tap = point * next.panels / (patch_points / taps);
    fetcher.piece.address = next.address + tap * tap_step + (point & (parts - 1)) * bytes;
    k_range.offset = first.k_ranges->offset + point * steps.inputs;
    k_range.weights = static_cast<const T*>(first.k_ranges->weights) + point * steps.weights;
    product.panel_step = first.panel_step;
    if (winograd::corners >> point & 1) {
      k_range.weights = filters.first + winograd::tap_of_corner(point) * filters.tap_step;
      product.panel_step = filters.panel_step;
    }
    higher.result = lower.result = first.epilogue.result + point * steps.result;
    higher.addends[0] = lower.addends[0] = first.resumes ? lower.result : nullptr;
    if (middle > 0) higher_tile(product, higher, fetcher);
    lower_tile(product, lower, fetcher);
  }
}

void transform_outputs(const Patch& patch, const T* points, int64_t point_step, int64_t channels,
                       const Epilogue<T>& epilogue) {
  constexpr int count = patch_size * patch_size;
  const Finisher finisher(epilogue);
  const int64_t rows = patch.last_row;
  // Outputs beyond the right edge have the place of the last one inside, and so must be stored
  // before it.
  int64_t outputs[count];
  PITH_UNROLL
  for (int i = 0; i < count; ++i) {
    outputs[i] = patch.corner + i / patch_size * patch.row_step +
                 smaller(i % patch_size, patch.last_column - 1) * patch.column_step;
  }
  // Only a whole patch needs the products at infinity. Any others stand in for them.
  constexpr int infinite = patch_span - 1;
  const int64_t last_row = patch.last_row == patch_size ? infinite : 0;
  const int64_t last_column = patch.last_column == patch_size ? infinite : 0;
  for_each_strip(0, channels, [&](auto strip) PITH_INLINE_LAMBDA {
    const Vector bias = finisher.start(strip);
    Vector by_row[patch_size][patch_span];
    PITH_UNROLL
    for (int column = 0; column < patch_span; ++column) {
      const T* point =
          points + strip.index + (column < infinite ? column : last_column) * point_step;
      Vector sums[patch_span];
      Vector line[patch_size];
      PITH_UNROLL
      for (int i = 0; i < patch_span; ++i)
        sums[i] = load(point + (i < infinite ? i : last_row) * patch_span * point_step);
      winograd::transform_outputs(sums, line);
      PITH_UNROLL
      for (int i = 0; i < patch_size; ++i) by_row[i][column] = line[i];
    }
    for (int64_t row = 0; row < rows; ++row) {
      Vector line[patch_size];
      winograd::transform_outputs(by_row[row], line);
      Vector results[patch_size][1];
      PITH_UNROLL
      for (int i = 0; i < patch_size; ++i) results[i][0] = line[i] + bias;
      finisher.finish_all(results, strip, outputs + row * patch_size);
    }
  });
  for (int64_t row = 0; finisher.has_rest && row < patch.last_row; ++row) {
    activate_rows(epilogue.activation, {epilogue.result, epilogue.result,
                                        outputs + row * patch_size, patch.last_column, channels});
  }
}

}  // namespace pith::runtime::PITH_TARGET

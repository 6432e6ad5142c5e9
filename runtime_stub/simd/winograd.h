// The transforms of Winograd's F(4 x 4, 3 x 3). Each is one along an axis, applied to both in turn.
//
// The points are 0, a, -a, b, -b and infinity. With a and b near reciprocals, rounding errors are a
// few times smaller than with the textbook's 1 and 2. The divisions of Lagrange's formula are left
// to the outputs' transform, which runs least often.
#pragma once

#include "runtime_stub/simd/epilogue.h"

namespace pith::runtime::PITH_TARGET {

namespace winograd {

inline constexpr float a = 0.625F;
inline constexpr float b = 1.5F;

/// factor * x + y
HWY_INLINE Vector scaled(float factor, Vector x, Vector y) {
  return hn::MulAdd(splat(factor), x, y);
}

/// Writes the values at the two points `point` and `-point`.
HWY_INLINE void at_pair(float point, Vector even, Vector odd, Vector* pair) {
  pair[0] = hn::MulAdd(splat(point), odd, even);
  pair[1] = hn::NegMulAdd(splat(point), odd, even);
}

HWY_INLINE void transform_inputs(const Vector (&x)[patch_span], Vector (&y)[patch_span]) {
  y[0] = scaled(a * a * b * b, x[0], scaled(-a * a - b * b, x[2], x[4]));
  at_pair(a, scaled(-b * b, x[2], x[4]), scaled(-b * b, x[1], x[3]), y + 1);
  at_pair(b, scaled(-a * a, x[2], x[4]), scaled(-a * a, x[1], x[3]), y + 3);
  y[5] = scaled(a * a * b * b, x[1], scaled(-a * a - b * b, x[3], x[5]));
}

HWY_INLINE void transform_taps(Vector first, Vector middle, Vector last, Vector (&y)[patch_span]) {
  y[0] = first;
  at_pair(a, scaled(a * a, last, first), middle, y + 1);
  at_pair(b, scaled(b * b, last, first), middle, y + 3);
  y[5] = last;
}

HWY_INLINE void transform_outputs(const float* points, int64_t step, Vector (&y)[patch_size]) {
  constexpr float at_a = 1 / (2 * a * a * (a * a - b * b));
  constexpr float at_b = 1 / (2 * b * b * (b * b - a * a));
  const auto x = [&](int point) PITH_INLINE_LAMBDA { return load(points + point * step); };
  const Vector even_a = x(1) + x(2);
  const Vector even_b = x(3) + x(4);
  const Vector odd_a = x(1) - x(2);
  const Vector odd_b = x(3) - x(4);
  y[0] = scaled(at_a, even_a, scaled(at_b, even_b, splat(1 / (a * a * b * b)) * x(0)));
  y[1] = scaled(at_a * a, odd_a, splat(at_b * b) * odd_b);
  y[2] = scaled(at_a * a * a, even_a, splat(at_b * b * b) * even_b);
  y[3] = scaled(at_a * a * a * a, odd_a, scaled(at_b * b * b * b, odd_b, x(5)));
}

HWY_INLINE void store_all(const auto& values, float* y, int64_t step) {
  PITH_UNROLL
  for (const Vector& value : values) {
    store(value, y);
    y += step;
  }
}

}  // namespace winograd

void transform_inputs(const Patch& place, const float* x, int64_t channels, float* points,
                      int64_t point_step) {
  const Patch patch = place;
  for_each_strip(0, channels, [&](auto strip) PITH_INLINE_LAMBDA {
    alignas(64) float by_column[patch_span][patch_span * lanes];
    Vector line[patch_span];
    Vector transformed[patch_span];
    for (int64_t row = 0; row < patch_span; ++row) {
      const int64_t last = row >= patch.first_row && row < patch.last_row ? patch.last_column : 0;
      PITH_UNROLL
      for (int64_t i = 0; i < patch_span; ++i) {
        const int64_t index = patch.corner + row * patch.row_step + i * patch.column_step;
        line[i] =
            HWY_LIKELY(i >= patch.first_column && i < last) ? strip.load(x + index) : splat(0);
      }
      winograd::transform_inputs(line, transformed);
      winograd::store_all(transformed, by_column[0] + row * lanes, patch_span * lanes);
    }
    for (int64_t column = 0; column < patch_span; ++column) {
      PITH_UNROLL
      for (int64_t i = 0; i < patch_span; ++i) line[i] = load(by_column[column] + i * lanes);
      winograd::transform_inputs(line, transformed);
      winograd::store_all(transformed, points + column * point_step + strip.index,
                          patch_span * point_step);
    }
  });
}

void transform_filters(const float* panel, int64_t tap_step, int64_t count, float* points,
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
      winograd::store_all(transformed, points + row * patch_span * point_step + index, point_step);
    }
  }
}

void transform_outputs(const Patch& place, const float* points, int64_t point_step,
                       int64_t channels, const Epilogue& epilogue) {
  const Finisher finisher(epilogue);
  const Patch patch = place;
  const auto output = [&](int64_t row, int64_t column) PITH_INLINE_LAMBDA {
    return patch.corner + row * patch.row_step + column * patch.column_step;
  };
  for_each_strip(0, channels, [&](auto strip) PITH_INLINE_LAMBDA {
    alignas(64) float by_row[patch_size][patch_span * lanes];
    Vector line[patch_size];
    for (int64_t column = 0; column < patch_span; ++column) {
      winograd::transform_outputs(points + column * point_step + strip.index,
                                  patch_span * point_step, line);
      winograd::store_all(line, by_row[0] + column * lanes, patch_span * lanes);
    }
    const Vector bias = finisher.start(strip);
    for (int64_t row = 0; row < patch.last_row; ++row) {
      winograd::transform_outputs(by_row[row], lanes, line);
      PITH_UNROLL
      for (int64_t i = 0; i < patch_size; ++i) {
        if (HWY_LIKELY(i < patch.last_column))
          finisher.finish(line[i] + bias, strip, output(row, i));
      }
    }
  });
  if (!finisher.has_rest) return;
  int64_t outputs[patch_size * patch_size];
  int64_t count = 0;
  for (int64_t row = 0; row < patch.last_row; ++row) {
    for (int64_t i = 0; i < patch.last_column; ++i) outputs[count++] = output(row, i);
  }
  activate_rows(epilogue.activation, {epilogue.result, epilogue.result, outputs, count, channels});
}

}  // namespace pith::runtime::PITH_TARGET

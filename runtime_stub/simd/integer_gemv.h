// The GEMV of one row of floats and panels of i8, which are read in place.
//
// A block's integers are multiplied as they are, and its parameters are applied to the sum:
// scale * sum(x * q) + offset * sum(x). Each weight is used once, so memory sets the pace. Several
// panels are read side by side, and the next ones are fetched meanwhile.
#pragma once

#include "runtime_stub/simd/integer_panels.h"
#include "runtime_stub/simd/rows.h"

namespace pith::runtime::PITH_TARGET {

inline constexpr int row_panels = larger(8 / panel_vectors, 1);

/// Returns the integers of a word's column `index`.
HWY_INLINE Vector column_of(Int32Vector word, int index) {
  return hn::ConvertTo(floats, hn::ShiftRight<24>(hn::ShiftLeftSame(word, 24 - 8 * index)));
}

/// Adds the products of the panels from `first` on to `y`.
template <int panels>
void add_row_products(const IntegerGemv& row, int64_t first, float* y) {
  constexpr int depth = 4;
  constexpr int vectors = panels * panel_vectors;
  const Encoding& encoding = *row.encoding;
  const int64_t panel_words = (row.columns + depth - 1) / depth * panel_rows;
  const int64_t blocks = (row.columns + encoding.block - 1) / encoding.block;
  const int32_t* line = static_cast<const int32_t*>(row.panels) + first * panel_words;
  int64_t fetched = panels * panel_words * 4;
  const int32_t* const start = line;

  for (int64_t block = 0; block < blocks; ++block) {
    Vector sums[vectors];
    PITH_UNROLL
    for (Vector& sum : sums) sum = splat(0);
    float input_sum = 0;
    const auto accumulate = [&](const float* x) PITH_INLINE_LAMBDA {
      PITH_UNROLL
      for (int v = 0; v < vectors; ++v) {
        const int panel = v / panel_vectors;
        if (v % panel_vectors == 0) fetch_line(start, fetched + panel * line_bytes);
        const Int32Vector word =
            hn::LoadU(int32s, line + panel * panel_words + v % panel_vectors * lanes);
        PITH_UNROLL
        for (int i = 0; i < depth; ++i) {
          sums[v] = hn::MulAdd(column_of(word, i), splat(x[i]), sums[v]);
        }
      }
      input_sum += (x[0] + x[1]) + (x[2] + x[3]);
      line += panel_rows;
      fetched += panels * line_bytes;
    };

    float last[depth] = {};
    const int64_t end = smaller((block + 1) * encoding.block, row.columns);
    for (int64_t column = block * encoding.block; column < end; column += depth) {
      const bool is_whole = HWY_LIKELY(column + depth <= end);
      for (int64_t i = 0; !is_whole && column + i < end; ++i) last[i] = row.x[column + i];
      accumulate(is_whole ? row.x + column : last);
    }

    alignas(64) float products[vectors * lanes];
    PITH_UNROLL
    for (int v = 0; v < vectors; ++v) store(sums[v], products + v * lanes);
    for (int64_t channel = 0; channel < vectors * lanes; channel += lanes) {
      const EncodedPanel panel{encoding, nullptr, first + channel / panel_rows, blocks};
      const int64_t index = parameter_index(panel, block, channel % panel_rows);
      Vector product = load(products + channel);
      Vector total = load(y + channel);
      if (encoding.zero_points != nullptr) {
        const Vector zero = hn::ConvertTo(floats, load_zero_points(encoding, index));
        product = hn::NegMulAdd(zero, splat(input_sum), product);
      } else if (encoding.minimums != nullptr) {
        const Vector minimum = load_parameters(encoding, encoding.minimums, index);
        total = hn::MulAdd(minimum, splat(input_sum), total);
      }
      const Vector scale = load_scales(panel, block, channel % panel_rows);
      store(hn::MulAdd(scale, product, total), y + channel);
    }
  }
}

/// Does the same for as many of the panels that are left as it can at once, and returns how many.
template <int panels>
HWY_INLINE int add_some_products(const IntegerGemv& row, int64_t first, int64_t left, float* y) {
  if constexpr (panels > 1) {
    constexpr int fewer = panels == row_panels ? panels / 2 : 1;
    if (left < panels) return add_some_products<fewer>(row, first, left, y);
  }
  add_row_products<panels>(row, first, y);
  return panels;
}

void gemv_integer(const IntegerGemv& row) {
  const int64_t end = (row.last_channel + panel_rows - 1) / panel_rows;
  for (int64_t panel = row.first_channel / panel_rows, count = 0; panel < end; panel += count) {
    alignas(64) float y[row_panels * panel_rows] = {};
    count = add_some_products<row_panels>(row, panel, end - panel, y);
    const int64_t origin = panel * panel_rows;
    for_each_strip(larger(origin, row.first_channel),
                   smaller(origin + count * panel_rows, row.last_channel), [&](auto strip) {
                     auto own = strip;
                     own.index -= origin;
                     store_product(own.load(y), strip, row.epilogue, row.output);
                   });
  }
  float* result = row.epilogue.result + row.output + row.first_channel;
  activate(row.epilogue.activation, result, result, row.last_channel - row.first_channel);
}

}  // namespace pith::runtime::PITH_TARGET

// Rows of bytes: copies, sums, products and tables.
#pragma once

#include "runtime_stub/simd/int8_vectors.h"

namespace pith::runtime::PITH_TARGET {

void sum_weights(const Int8Weights& weights, int32_t* sums) {
  const int32_t* line = weights.panels;
  for (int64_t channel = 0; channel < weights.channels; channel += panel_rows) {
    Words sum = splat_words(0);
    for (int64_t column = 0; column < weights.columns; column += 4, line += panel_rows) {
      const Words four = load_words(line);
      sum = words_of([&](int v) PITH_INLINE_LAMBDA {
        return add_dots(sum.parts[v], splat_word(0x01010101), four.parts[v]);
      });
    }
    store_words(sum, sums + channel);
  }
}

/// Copies rows of at least `size` bytes in pieces of that size, of which the last may overlap.
template <int64_t size>
HWY_INLINE void copy_in_pieces(const RowCopy copy) {
  const int64_t last = copy.length - size;
  for (int64_t first = 0;; first += size) {
    const uint8_t* from = copy.from + smaller(first, last);
    uint8_t* to = copy.to + smaller(first, last);
    for (int64_t row = 0; row < copy.rows; ++row) {
      __builtin_memcpy(to + row * copy.to_step, from + row * copy.from_step, size);
    }
    if (first >= last) return;
  }
}

void copy_rows(const RowCopy& copy) {
  if (copy.length >= 64) return copy_in_pieces<64>(copy);
  if (copy.length >= 16) return copy_in_pieces<16>(copy);
  if (copy.length >= 8) return copy_in_pieces<8>(copy);
  if (copy.length >= 4) return copy_in_pieces<4>(copy);
  if (copy.length >= 1) copy_in_pieces<1>(copy);
}

/// Requantizes what `combine` makes of each two vectors.
HWY_INLINE void combine_rows(const Int8Pair pair, const auto& combine) {
  const Narrower narrow(pair.result);
  const Words multipliers = splat_words(pair.multiplier);
  for_each_panel(pair.count, [&](int64_t i, auto extent) PITH_INLINE_LAMBDA {
    const Words a = extent.load(pair.a + i);
    const Words b = extent.load(pair.b + i);
    const Words sums =
        words_of([&](int v) PITH_INLINE_LAMBDA { return combine(a.parts[v], b.parts[v]); });
    extent.store(narrow(multiply_fixed(sums, multipliers)), pair.result.y + i);
  });
}

void add_int8(const Int8Pair& pair) {
  const Int32Vector a_factor = splat_word(pair.a_parameter);
  const Int32Vector b_factor = splat_word(pair.b_parameter);
  const Int32Vector bias = splat_word(pair.bias);
  combine_rows(pair, [&](Int32Vector a, Int32Vector b)
                         PITH_INLINE_LAMBDA { return a * a_factor + b * b_factor + bias; });
}

void mul_int8(const Int8Pair& pair) {
  const Int32Vector a_zero = splat_word(pair.a_parameter);
  const Int32Vector b_zero = splat_word(pair.b_parameter);
  combine_rows(pair, [&](Int32Vector a, Int32Vector b)
                         PITH_INLINE_LAMBDA { return (a - a_zero) * (b - b_zero); });
}

void lookup(const uint8_t* x, const uint8_t* table, uint8_t* y, int64_t count) {
  int64_t i = 0;
#if PITH_NEON
  // An index beyond a quarter of the table gives zero.
  const uint8x16x4_t quarters[4] = {vld1q_u8_x4(table), vld1q_u8_x4(table + 64),
                                    vld1q_u8_x4(table + 128), vld1q_u8_x4(table + 192)};
  for (; i + 16 <= count; i += 16) {
    const uint8x16_t indices = vld1q_u8(x + i);
    const auto from = [&](int quarter) PITH_INLINE_LAMBDA {
      return vqtbl4q_u8(quarters[quarter], veorq_u8(indices, vdupq_n_u8(64 * quarter)));
    };
    vst1q_u8(y + i, vorrq_u8(vorrq_u8(from(0), from(1)), vorrq_u8(from(2), from(3))));
  }
#elif HWY_TARGET != HWY_SCALAR
  // An index with its top bit set gives zero, and only those within a sixteenth keep it clear.
  const hn::ScalableTag<uint8_t> bytes;
  for (; i + 4 * lanes <= count; i += 4 * lanes) {
    auto indices = hn::LoadU(bytes, x + i);
    auto entries = hn::Zero(bytes);
    PITH_UNROLL
    for (int first = 0; first < 256; first += 16, indices = indices - hn::Set(bytes, 16)) {
      entries = entries | hn::TableLookupBytesOr0(hn::LoadDup128(bytes, table + first),
                                                  hn::SaturatedAdd(indices, hn::Set(bytes, 0x70)));
    }
    hn::StoreU(entries, bytes, y + i);
  }
#endif
  for (; i < count; ++i) y[i] = table[x[i]];
}

}  // namespace pith::runtime::PITH_TARGET

// What the blockwise GEMM and GEMV share: rounding the inputs, walking a panel, and the epilogue.
#pragma once

#include "runtime_stub/simd/int8_vectors.h"
#include "runtime_stub/simd/panel_decoder.h"

namespace pith::runtime::PITH_TARGET {

/// Rounds `count` floats to integers of so many signed digits in base 256, whose bytes lie `step`
/// apart. A value that is not finite makes the scale, and so the results, NaN or infinite.
template <int digits>
HWY_INLINE InputSpan round_span(const float* x, int64_t count, uint8_t* y, int64_t step) {
  constexpr float most = 127 << 8 * (digits - 1);
  // The floor keeps the scale a normal number.
  Int32Vector peak = hn::BitCast(int32s, splat(most * 0x1p-125F));
  for (int64_t i = 0; i < count; i += lanes) {
    peak = hn::Max(peak, hn::BitCast(int32s, hn::Abs(load(x + i))));
  }
  const Vector greatest = hn::BitCast(floats, hn::MaxOfLanes(int32s, peak));
  const Vector factor = splat(most) / greatest;

  const Narrower narrow({nullptr, 0, INT8_MIN, INT8_MAX});
  Int32Vector sums[digits];
  for (Int32Vector& sum : sums) sum = splat_word(0);
  for (int64_t i = 0; i < count; i += panel_rows) {
    Words rest = words_of(
        [&](int v) PITH_INLINE_LAMBDA { return hn::NearestInt(load(x + i + v * lanes) * factor); });
    PITH_UNROLL
    for (int digit = digits - 1; digit >= 0; --digit) {
      const Bytes bytes = narrow(words_of([&](int v) PITH_INLINE_LAMBDA {
        Int32Vector& left = rest.parts[v];
        const Int32Vector own = digit == 0 ? left : hn::ShiftRight<24>(hn::ShiftLeft<24>(left));
        left = hn::ShiftRight<8>(left - own);
        sums[digit] = sums[digit] + own;
        return own;
      }));
      __builtin_memcpy(y + digit * step + i, &bytes, sizeof bytes);
    }
  }

  InputSpan span{hn::GetLane(greatest) * (1 / most)};
  PITH_UNROLL
  for (int digit = 0; digit < digits; ++digit) {
    span.sums[digit] = hn::ReduceSum(int32s, sums[digit]);
    span.total = span.total * 256 + static_cast<float>(span.sums[digit]);
  }
  span.total *= span.scale;
  return span;
}

/// Fills `input_spans`, and `bytes` with a row for each digit of each row.
template <int digits>
HWY_NOINLINE void round_inputs(const BlockwiseProduct& product) {
  InputSpan* span = product.input_spans;
  for (int64_t row = 0; row < product.rows; ++row) {
    for (int64_t column = 0; column < product.columns; column += product.span) {
      const float* x = product.x + row * product.columns + column;
      float padded[longest_span];
      if (const int64_t left = product.columns - column; left < product.span) {
        __builtin_memset(padded, 0, sizeof padded);
        x = static_cast<const float*>(__builtin_memcpy(padded, x, left * sizeof(float)));
      }
      uint8_t* const y = product.bytes + row * digits * product.row_step + column;
      *span++ = round_span<digits>(x, product.span, y, product.row_step);
    }
  }
}

HWY_INLINE EncodedPanel panel_at(const BlockwiseProduct& product, int64_t index) {
  return {*product.encoding, product.panels + index * product.panel_words, index, product.blocks};
}

/// Calls `visit` with the index of each span, and of its block.
HWY_INLINE void for_each_span(const BlockwiseProduct& product, const auto& visit) {
  for (int64_t span = 0, block = 0, left = product.block_spans; span < product.spans; ++span) {
    visit(span, block);
    if (--left > 0) continue;
    left = product.block_spans;
    ++block;
  }
}

/// Walks a panel of codes with so many bits, a few columns at a time. Zeros follow its end.
template <int bits>
struct Chunks {
  static constexpr int columns = bits == 5 || bits == 6 ? 32 : blockwise_grain;
  static constexpr int words = columns * bits * panel_rows / 32;

  /// Returns the next chunk's first line. A chunk that is not whole is copied to `spare`.
  HWY_INLINE const int32_t* next(int32_t (&spare)[words]) {
    const int32_t* const chunk = first;
    if (HWY_UNLIKELY(end - chunk < words)) {
      first = end;
      __builtin_memset(spare, 0, sizeof spare);
      return static_cast<int32_t*>(__builtin_memcpy(spare, chunk, 4 * (end - chunk)));
    }
    PITH_UNROLL
    for (int i = 0; i < words; i += panel_rows) fetch_line(chunk + i, ahead);
    first += words;
    return chunk;
  }

  const int32_t* first;
  const int32_t* end;
  /// How many bytes further lies what is fetched meanwhile.
  int64_t ahead;
};

template <int bits>
HWY_INLINE Chunks<bits> chunks_of(const BlockwiseProduct& product, const EncodedPanel& panel,
                                  int64_t ahead) {
  const auto* const first = static_cast<const int32_t*>(panel.elements);
  return {first, first + product.panel_words, ahead};
}

/// Takes the sums of some rows and channels. Those outside the product's are idle.
template <int rows, int width>
HWY_INLINE void store_sums(const BlockwiseProduct& product, int64_t row, int64_t origin,
                           const float (&sums)[rows][width]) {
  const Epilogue<float> epilogue = product.epilogue;
  const int64_t channels = product.channels;
  const int64_t count = smaller(rows, product.rows - row);
  const int64_t first = larger(origin, product.first_channel);
  const int64_t last = smaller(origin + width, product.last_channel);
  const auto store_strip = [&](int64_t r, auto strip) PITH_INLINE_LAMBDA {
    auto own = strip;
    own.index -= origin;
    store_product(own.load(sums[r]), strip, epilogue, (row + r) * channels);
  };
  if (PITH_NEON && count == rows && last - first == width) {
    PITH_UNROLL
    for (int i = 0; i < rows * width; i += lanes) store_strip(i / width, Whole{origin + i % width});
    return;
  }
  for (int64_t r = 0; r < count; ++r) {
    for_each_strip(first, last, [&](auto strip) PITH_INLINE_LAMBDA { store_strip(r, strip); });
  }
}

}  // namespace pith::runtime::PITH_TARGET

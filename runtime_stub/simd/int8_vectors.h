// The ways from bytes to sums and back, a panel's 16 channels at a time.
#pragma once

#include "runtime_stub/simd/int8_dots.h"

namespace pith::runtime::PITH_TARGET {

/// A word for each of a panel's channels.
struct Words {
  Int32Vector parts[panel_vectors];
};

/// Returns the words of which `part` gives each vector.
HWY_INLINE Words words_of(const auto& part) {
  Words words;
  PITH_UNROLL
  for (int v = 0; v < panel_vectors; ++v) words.parts[v] = part(v);
  return words;
}

HWY_INLINE Words splat_words(int32_t word) {
  return words_of([&](int) PITH_INLINE_LAMBDA { return splat_word(word); });
}

HWY_INLINE Words load_words(const int32_t* words) {
#if PITH_NEON
  const int32x4x4_t four = vld1q_s32_x4(words);
  return words_of([&](int v) PITH_INLINE_LAMBDA { return Int32Vector(four.val[v]); });
#else
  return words_of([&](int v) PITH_INLINE_LAMBDA { return hn::LoadU(int32s, words + v * lanes); });
#endif
}

/// Loads them anew each time. A compiler would keep them in registers, which the sums need.
HWY_INLINE Words reload_words(const int32_t* words) {
  asm volatile("" : "+r"(words));
  return words_of([&](int v) PITH_INLINE_LAMBDA { return hn::LoadU(int32s, words + v * lanes); });
}

HWY_INLINE void store_words(const Words& words, int32_t* y) {
  PITH_UNROLL
  for (int v = 0; v < panel_vectors; ++v) hn::StoreU(words.parts[v], int32s, y + v * lanes);
}

HWY_INLINE Words widen_bytes(const void* x) {
#if PITH_NEON
  const int8x16_t bytes = vld1q_s8(static_cast<const int8_t*>(x));
  const int16x8_t low = vmovl_s8(vget_low_s8(bytes));
  const int16x8_t high = vmovl_high_s8(bytes);
  return {{Int32Vector(vmovl_s16(vget_low_s16(low))), Int32Vector(vmovl_high_s16(low)),
           Int32Vector(vmovl_s16(vget_low_s16(high))), Int32Vector(vmovl_high_s16(high))}};
#else
  return words_of([&](int v)
                      PITH_INLINE_LAMBDA { return load_widened<int8_t>(int32s, x, v * lanes); });
#endif
}

/// Returns what the sums of a panel start from: its bias, less what the zero point will add.
HWY_INLINE Words first_sums(const Requantization& to, const int32_t* weight_sums, int64_t channel) {
  const Words bias = load_words(to.bias + channel);
  const Words sums = load_words(weight_sums + channel);
  const Int32Vector zero = splat_word(zero_point_as_read(to.x_zero, true));
  return words_of([&](int v) PITH_INLINE_LAMBDA { return bias.parts[v] - sums.parts[v] * zero; });
}

/// Returns sum * multiplier / 2^31, with a half rounded up.
HWY_INLINE Int32Vector multiply_fixed(Int32Vector sum, Int32Vector multiplier) {
#if HWY_TARGET == HWY_SCALAR
  return splat_word(static_cast<int32_t>((int64_t{sum.raw} * multiplier.raw + (1 << 30)) >> 31));
#elif PITH_NEON
  return Int32Vector(vqrdmulhq_s32(sum.raw, multiplier.raw));
#else
  const hn::Repartition<uint64_t, decltype(int32s)> pairs;
  const auto rounded = [&](auto products) PITH_INLINE_LAMBDA {
    return hn::BitCast(pairs, products) + hn::Set(pairs, 1 << 30);
  };
  const auto even = hn::ShiftRight<31>(rounded(hn::MulEven(sum, multiplier)));
  const auto odd = hn::ShiftLeft<1>(rounded(hn::MulOdd(sum, multiplier)));
  return hn::OddEven(hn::BitCast(int32s, odd), hn::BitCast(int32s, even));
#endif
}

HWY_INLINE Words multiply_fixed(const Words& sums, const Words& multipliers) {
  return words_of([&](int v) PITH_INLINE_LAMBDA {
    return multiply_fixed(sums.parts[v], multipliers.parts[v]);
  });
}

/// A panel's results.
using Bytes = int8_t __attribute__((vector_size(panel_rows)));

/// Adds the zero point to rounded results, and clamps them.
class Narrower {
 public:
#if PITH_NEON
  HWY_INLINE explicit Narrower(const Int8Result& result)
      : zero_(vdupq_n_s16(result.zero)),
        low_(vdupq_n_s8(result.low)),
        high_(vdupq_n_s8(result.high)) {}

  HWY_INLINE Bytes operator()(const Words& words) const {
    const auto half = [&](int v) PITH_INLINE_LAMBDA {
      const int16x4_t first = vqmovn_s32(words.parts[v].raw);
      return vqaddq_s16(vqmovn_high_s32(first, words.parts[v + 1].raw), zero_);
    };
    const int8x16_t bytes = vqmovn_high_s16(vqmovn_s16(half(0)), half(2));
    return __builtin_bit_cast(Bytes, vminq_s8(vmaxq_s8(bytes, low_), high_));
  }

 private:
  int16x8_t zero_;
  int8x16_t low_;
  int8x16_t high_;
#elif HWY_TARGET == HWY_AVX2
  HWY_INLINE explicit Narrower(const Int8Result& result)
      : zero_(_mm256_set1_epi16(result.zero)),
        low_(_mm_set1_epi8(result.low)),
        high_(_mm_set1_epi8(result.high)) {}

  HWY_INLINE Bytes operator()(const Words& words) const {
    const __m256i levels =
        _mm256_adds_epi16(_mm256_packs_epi32(words.parts[0].raw, words.parts[1].raw), zero_);
    const __m128i bytes =
        _mm_packs_epi16(_mm256_castsi256_si128(levels), _mm256_extracti128_si256(levels, 1));
    const __m128i ordered = _mm_shuffle_epi32(bytes, _MM_SHUFFLE(3, 1, 2, 0));
    return __builtin_bit_cast(Bytes, _mm_min_epi8(_mm_max_epi8(ordered, low_), high_));
  }

 private:
  __m256i zero_;
  __m128i low_;
  __m128i high_;
#else
  HWY_INLINE explicit Narrower(const Int8Result& result)
      : zero_(splat_word(result.zero)),
        low_(splat_word(result.low - result.zero)),
        high_(splat_word(result.high - result.zero)) {}

  HWY_INLINE Bytes operator()(const Words& words) const {
    const hn::Rebind<int8_t, decltype(int32s)> narrow;
    int8_t each[panel_rows];
    PITH_UNROLL
    for (int v = 0; v < panel_vectors; ++v) {
      const Int32Vector level = hn::Min(hn::Max(words.parts[v], low_), high_) + zero_;
      hn::StoreU(hn::DemoteTo(narrow, level), narrow, each + v * lanes);
    }
    return __builtin_bit_cast(Bytes, each);
  }

 private:
  Int32Vector zero_;
  Int32Vector low_;
  Int32Vector high_;
#endif
};

/// Copies up to 16 bytes, without a call.
HWY_INLINE void copy_few(const void* from, void* to, int64_t count) {
  const auto* const x = static_cast<const uint8_t*>(from);
  auto* const y = static_cast<uint8_t*>(to);
  const auto both_ends = [&](int64_t size) PITH_INLINE_LAMBDA {
    __builtin_memcpy(y, x, size);
    __builtin_memcpy(y + count - size, x + count - size, size);
  };
  if (count >= 8) {
    both_ends(8);
  } else if (count >= 4) {
    both_ends(4);
  } else if (count >= 2) {
    both_ends(2);
  } else if (count == 1) {
    *y = *x;
  }
}

/// All of a panel's channels.
struct WholePanel {
  HWY_INLINE Words load(const int8_t* x) const { return widen_bytes(x); }
  HWY_INLINE void store(Bytes bytes, int8_t* y) const { __builtin_memcpy(y, &bytes, sizeof bytes); }
};

/// The channels of a panel from `first` up to `last`. Pointers are still to its channel 0.
struct PartOfPanel {
  HWY_NOINLINE Words load(const int8_t* x) const {
    int8_t bytes[panel_rows] = {};
    copy_few(x + first, bytes + first, last - first);
    return widen_bytes(bytes);
  }
  HWY_INLINE void store(Bytes bytes, int8_t* y) const {
    copy_few(reinterpret_cast<const int8_t*>(&bytes) + first, y + first, last - first);
  }

  int64_t first;
  int64_t last;
};

/// Calls `visit` with the first channel of each panel among `count`, and how much of it there is.
HWY_INLINE void for_each_panel(int64_t count, const auto& visit) {
  int64_t channel = 0;
  for (; channel + panel_rows <= count; channel += panel_rows) visit(channel, WholePanel());
  if (channel < count) visit(channel, PartOfPanel{0, count - channel});
}

}  // namespace pith::runtime::PITH_TARGET

// The steps that the microkernels on 8-bit integers share: dot products of words of four bytes, and
// the way from sums back to bytes. They go a panel's 16 channels at a time.
#pragma once

#include "runtime_stub/simd/vectors.h"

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

HWY_INLINE Int32Vector splat_word(int32_t word) { return hn::Set(int32s, word); }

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

// Dot products -----------------------------------------------------------------------------------

/// x86 multiplies unsigned inputs by signed weights, and Arm signed by signed.
inline constexpr bool takes_signed_inputs = HWY_ARCH_ARM;
/// This turns a word of bytes of one sign into those of the other, 128 apart.
inline constexpr auto sign_flips = static_cast<int32_t>(0x80808080);

/// Returns a zero point as dot products read it.
constexpr int32_t zero_point_as_read(uint8_t bits, bool is_signed) {
  return (bits ^ (is_signed ? 0x80 : 0)) - (takes_signed_inputs ? 128 : 0);
}

// Without VNNI, x86's instruction that multiplies bytes saturates. So a word goes in two parts, its
// even and its odd bytes, as 16-bit numbers.
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR && !defined(PITH_DOT_PRODUCT)
inline constexpr int word_parts = 2;

HWY_INLINE Int32Vector input_part(Int32Vector x, int part) {
  return (part == 0 ? x : hn::ShiftRight<8>(x)) & splat_word(0x00FF00FF);
}

HWY_INLINE Int32Vector weight_part(Int32Vector weights, int part) {
  const auto pairs = hn::BitCast(hn::Repartition<int16_t, decltype(int32s)>(), weights);
  return hn::BitCast(int32s, hn::ShiftRight<8>(part == 0 ? hn::ShiftLeft<8>(pairs) : pairs));
}
#else
inline constexpr int word_parts = 1;

HWY_INLINE Int32Vector input_part(Int32Vector x, int /*part*/) { return x; }
HWY_INLINE Int32Vector weight_part(Int32Vector weights, int /*part*/) { return weights; }
#endif

/// Adds to each lane the dot product of one part of its words. With x86's intrinsics, GCC would
/// copy and spill the sums.
HWY_INLINE Int32Vector add_part(Int32Vector sum, Int32Vector x, Int32Vector weights) {
#if HWY_TARGET == HWY_SCALAR
  for (int shift = 0; shift < 32; shift += 8) {
    const int input = takes_signed_inputs ? static_cast<int8_t>(x.raw >> shift)
                                          : static_cast<uint8_t>(x.raw >> shift);
    sum = sum + splat_word(input * static_cast<int8_t>(weights.raw >> shift));
  }
#elif PITH_NEON && defined(PITH_DOT_PRODUCT)
  sum.raw = vdotq_s32(sum.raw, vreinterpretq_s8_s32(weights.raw), vreinterpretq_s8_s32(x.raw));
#elif PITH_NEON
  const int8x16_t a = vreinterpretq_s8_s32(weights.raw);
  const int8x16_t b = vreinterpretq_s8_s32(x.raw);
  const int32x4_t low = vpaddlq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)));
  sum = sum + Int32Vector(vpaddq_s32(low, vpaddlq_s16(vmull_high_s8(a, b))));
#elif defined(PITH_DOT_PRODUCT) && HWY_TARGET == HWY_AVX2
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(x.raw), "x"(weights.raw));
#elif defined(PITH_DOT_PRODUCT)
  asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(x.raw), "v"(weights.raw));
#else
  Int32Vector products;
  asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
      : "+v"(sum.raw), "=&v"(products.raw)
      : "v"(x.raw), "v"(weights.raw));
#endif
  return sum;
}

/// Adds to each lane the dot product of its four bytes in `x` and in `weights`.
HWY_INLINE Int32Vector add_dots(Int32Vector sum, Int32Vector x, Int32Vector weights) {
  PITH_UNROLL
  for (int part = 0; part < word_parts; ++part) {
    sum = add_part(sum, input_part(x, part), weight_part(weights, part));
  }
  return sum;
}

// Requantization ---------------------------------------------------------------------------------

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
#if PITH_NEON
using Bytes = int8x16_t;
#else
struct Bytes {
  int8_t each[panel_rows];
};
#endif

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
    return vminq_s8(vmaxq_s8(vqmovn_high_s16(vqmovn_s16(half(0)), half(2)), low_), high_);
  }

 private:
  int16x8_t zero_;
  int8x16_t low_;
  int8x16_t high_;
#else
  HWY_INLINE explicit Narrower(const Int8Result& result)
      : zero_(splat_word(result.zero)),
        low_(splat_word(result.low - result.zero)),
        high_(splat_word(result.high - result.zero)) {}

  HWY_INLINE Bytes operator()(const Words& words) const {
    const hn::Rebind<int8_t, decltype(int32s)> narrow;
    Bytes bytes;
    PITH_UNROLL
    for (int v = 0; v < panel_vectors; ++v) {
      const Int32Vector level = hn::Min(hn::Max(words.parts[v], low_), high_) + zero_;
      hn::StoreU(hn::DemoteTo(narrow, level), narrow, bytes.each + v * lanes);
    }
    return bytes;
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

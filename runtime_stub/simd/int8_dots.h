// Dot products of words of four bytes. With x86's intrinsics, GCC would copy and spill the sums.
#pragma once

#include "runtime_stub/simd/vectors.h"

namespace pith::runtime::PITH_TARGET {

HWY_INLINE Int32Vector splat_word(int32_t word) { return hn::Set(int32s, word); }
HWY_INLINE Int32Vector splat_byte(uint32_t byte) {
  return splat_word(static_cast<int32_t>(byte * 0x01010101));
}

/// x86 multiplies unsigned inputs by signed weights, and Arm signed by signed.
inline constexpr bool takes_signed_inputs = HWY_ARCH_ARM;
/// This turns a word of bytes of one sign into those of the other, 128 apart.
inline constexpr auto sign_flips = static_cast<int32_t>(0x80808080);

/// Returns a zero point as dot products read it.
constexpr int32_t zero_point_as_read(uint8_t bits, bool is_signed) {
  return (bits ^ (is_signed ? 0x80 : 0)) - (takes_signed_inputs ? 128 : 0);
}

/// Without VNNI, x86's instruction that multiplies bytes saturates, unless weights are within 64.
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR && !defined(PITH_DOT_PRODUCT)
#define PITH_BYTES_SATURATE
#endif

/// Takes words whole.
struct ByteDots {
  static constexpr int parts = 1;

  static HWY_INLINE Int32Vector input_part(Int32Vector x, int /*part*/) { return x; }
  static HWY_INLINE Int32Vector weight_part(Int32Vector weights, int /*part*/) { return weights; }

  static HWY_INLINE Int32Vector add(Int32Vector sum, Int32Vector x, Int32Vector weights) {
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
#elif defined(PITH_BYTES_SATURATE)
    // The sums leave no register for the ones.
    using Lanes = int32_t __attribute__((vector_size(4 * lanes)));
    static constexpr Lanes ones = Lanes{} + 0x00010001;
    Int32Vector products;
    asm("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
        : "+v"(sum.raw), "=&v"(products.raw)
        : "v"(x.raw), "v"(weights.raw), "m"(ones));
#elif HWY_TARGET == HWY_AVX2
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(x.raw), "x"(weights.raw));
#else
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(x.raw), "v"(weights.raw));
#endif
    return sum;
  }
};

#ifdef PITH_BYTES_SATURATE
/// Takes a word in two parts, its even and its odd bytes, as 16-bit numbers.
struct ExactDots {
  static constexpr int parts = 2;

  static HWY_INLINE Int32Vector input_part(Int32Vector x, int part) {
    const auto pairs = hn::BitCast(hn::Repartition<uint16_t, decltype(int32s)>(), x);
    return part == 0 ? x & splat_word(0x00FF00FF) : hn::BitCast(int32s, hn::ShiftRight<8>(pairs));
  }

  static HWY_INLINE Int32Vector weight_part(Int32Vector weights, int part) {
    const auto pairs = hn::BitCast(hn::Repartition<int16_t, decltype(int32s)>(), weights);
    return hn::BitCast(int32s, hn::ShiftRight<8>(part == 0 ? hn::ShiftLeft<8>(pairs) : pairs));
  }

  static HWY_INLINE Int32Vector add(Int32Vector sum, Int32Vector x, Int32Vector weights) {
    Int32Vector products;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
        : "+v"(sum.raw), "=&v"(products.raw)
        : "v"(x.raw), "v"(weights.raw));
    return sum;
  }
};
#else
using ExactDots = ByteDots;
#endif

/// Adds to each lane the dot product of its four bytes in `x` and in `weights`.
template <class Dots = ExactDots>
HWY_INLINE Int32Vector add_dots(Int32Vector sum, Int32Vector x, Int32Vector weights) {
  PITH_UNROLL
  for (int part = 0; part < Dots::parts; ++part) {
    sum = Dots::add(sum, Dots::input_part(x, part), Dots::weight_part(weights, part));
  }
  return sum;
}

}  // namespace pith::runtime::PITH_TARGET

// Reads the integers of panels as bytes that dot products take, four columns to a word.
#pragma once

#include "runtime_stub/simd/int8_dots.h"
#include "runtime_stub/simd/integer_panels.h"

namespace pith::runtime::PITH_TARGET {

/// The bytes are signed where `takes_signed_inputs`, and unsigned elsewhere.
class PanelDecoder {
 public:
  HWY_INLINE explicit PanelDecoder(const Encoding& encoding)
      : bits(encoding.storage == ElementType::u4 ? 4 + encoding.high_bits : 8),
        lift(lift_of(encoding)),
        flips_(splat_word(lift != 0 ? sign_flips : 0)) {
    for (int code = 0; code < level_count; ++code) {
      table_[code] = static_cast<uint8_t>(
          lift + (encoding.levels != nullptr ? static_cast<int>(encoding.levels[code]) : code));
    }
  }

  /// Returns the columns from `4 * quad` on, among the 32 whose first line has `words`.
  template <int known_bits>
  HWY_INLINE Int32Vector quad(const int32_t* words, int quad) const {
    const auto line = [&](int index) PITH_INLINE_LAMBDA {
      return hn::LoadU(int32s, words + index * panel_rows);
    };
    if constexpr (known_bits == 8) {
      return line(quad) ^ flips_;
    } else if constexpr (known_bits == 4) {
      return looked_up(nibbles(line(quad / 2), quad % 2));
    } else {
      constexpr int high_bits = known_bits - 4;
      const int bit = quad * high_bits;
      return joined<high_bits>(line(quad / 2), quad % 2, line(4 + bit / 8), bit % 8);
    }
  }

  /// Returns the columns from `column` on, of the panel whose first line has `words`.
  HWY_INLINE Int32Vector any_quad(const int32_t* words, uint64_t column) const {
    words += column / 32 * bits * panel_rows;
    const auto index = static_cast<int>(column % 32 / 4);
    return bits == 8   ? quad<8>(words, index)
           : bits == 4 ? quad<4>(words, index)
           : bits == 5 ? quad<5>(words, index)
                       : quad<6>(words, index);
  }

  const int bits;
  /// How much greater a byte is than its integer.
  const int lift;

 private:
  static HWY_INLINE int lift_of(const Encoding& encoding) {
    if (takes_signed_inputs) return encoding.storage == ElementType::u8 ? -128 : 0;
    if (encoding.storage == ElementType::i8) return 128;
    return encoding.levels != nullptr ? largest_level
           : encoding.high_bits != 0  ? 8 << encoding.high_bits
                                      : 0;
  }

  static HWY_INLINE Int32Vector nibbles(Int32Vector words, int half) {
#if PITH_NEON
    if (half != 0) return from_bytes(vshrq_n_u8(to_bytes(words), 4));
#endif
    return (half != 0 ? hn::ShiftRight<4>(words) : words) & splat_byte(0x0F);
  }

  HWY_INLINE Int32Vector looked_up(Int32Vector codes) const {
#if HWY_TARGET == HWY_SCALAR
    uint32_t word = 0;
    for (int shift = 0; shift < 32; shift += 8) word |= table_[codes.raw >> shift & 15] << shift;
    return splat_word(static_cast<int32_t>(word));
#else
    const hn::Repartition<uint8_t, decltype(int32s)> bytes;
    return hn::TableLookupBytes(hn::LoadDup128(bytes, table_), codes);
#endif
  }

  /// Puts the field at `bit` of each byte of `high` above one half of each byte of `low`.
  template <int high_bits>
  static HWY_INLINE Int32Vector joined(Int32Vector low, int half, Int32Vector high, int bit) {
#if PITH_NEON
    // With its top bit flipped, a code is its integer in two's complement.
    const uint8x16_t flipped = veorq_u8(to_bytes(high), vdupq_n_u8(high_bits == 1 ? 0xFF : 0xAA));
    const uint8x16_t upper =
        high_bits == 1
            ? vtstq_u8(flipped, vdupq_n_u8(1 << bit))
            : vreinterpretq_u8_s8(vshrq_n_s8(
                  vshlq_s8(vreinterpretq_s8_u8(flipped), vdupq_n_s8(static_cast<int8_t>(6 - bit))),
                  2));
    return from_bytes(half != 0 ? vsriq_n_u8(upper, to_bytes(low), 4)
                                : vbslq_u8(vdupq_n_u8(0x0F), to_bytes(low), upper));
#else
    const Int32Vector moved =
        bit < 4 ? hn::ShiftLeftSame(high, 4 - bit) : hn::ShiftRightSame(high, bit - 4);
    const Int32Vector codes =
        hn::OrAnd(nibbles(low, half), moved, splat_byte(high_bits == 1 ? 0x10 : 0x30));
    if (!takes_signed_inputs) return codes;
    return (codes + splat_byte(128 - (8 << high_bits))) ^ splat_word(sign_flips);
#endif
  }

#if PITH_NEON
  static HWY_INLINE uint8x16_t to_bytes(Int32Vector x) { return vreinterpretq_u8_s32(x.raw); }
  static HWY_INLINE Int32Vector from_bytes(uint8x16_t x) {
    return Int32Vector(vreinterpretq_s32_u8(x));
  }
#endif

  Int32Vector flips_;
  alignas(16) uint8_t table_[level_count];
};

}  // namespace pith::runtime::PITH_TARGET

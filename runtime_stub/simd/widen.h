// Turns columns of an encoded panel into float32, with the very bits that `decode_row` gives.
#pragma once

#include "runtime_stub/simd/integer_panels.h"

namespace pith::runtime::PITH_TARGET {

template <class Narrow>
void widen_floats(const void* panel, int64_t first, int64_t count, float* y) {
  for (int64_t i = 0; i < count * panel_rows; i += lanes) {
    store(load_widened<Narrow>(floats, panel, first * panel_rows + i), y + i);
  }
}

/// What turns the integers of one block into values, for a vector's worth of rows.
class Dequantizer {
 public:
  HWY_INLINE Dequantizer(const Encoding& encoding, int64_t index)
      : flip_(hn::Set(int32s, encoding.storage == ElementType::i8 ? 0x80 : 0)),
        zero_point_(flip_),
        scale_(load_parameters(encoding, encoding.scales, index)),
        minimum_(encoding.minimums != nullptr ? load_parameters(encoding, encoding.minimums, index)
                                              : splat(-0.0F)) {
    if (encoding.zero_points != nullptr) {
      zero_point_ = load_widened<uint8_t>(int32s, encoding.zero_points, index) ^ flip_;
    }
  }

  /// Takes an integer's bits, with zeros above them.
  HWY_INLINE Vector operator()(Int32Vector bits) const {
    return scale_ * hn::ConvertTo(floats, (bits ^ flip_) - zero_point_) + minimum_;
  }

 private:
  /// Makes a signed byte unsigned, which leaves the difference of two as it is.
  Int32Vector flip_;
  Int32Vector zero_point_;
  Vector scale_;
  Vector minimum_;
};

template <int bits>
void widen_integers(const Encoding& encoding, const void* panel, int64_t first_block, int64_t first,
                    int64_t count, float* y) {
  constexpr int depth = 32 / bits;
  const Int32Vector mask = hn::Set(int32s, (1 << bits) - 1);
  for (int64_t block = first / encoding.block; block * encoding.block < first + count; ++block) {
    const int64_t begin = larger(block * encoding.block, first);
    const int64_t end = smaller((block + 1) * encoding.block, first + count);
    for (int64_t row = 0; row < panel_rows; row += lanes) {
      const Dequantizer dequantize(encoding, (first_block + block) * panel_rows + row);
      for (int64_t group = begin / depth * depth; group < end; group += depth) {
        const Int32Vector word = hn::LoadU(
            int32s, static_cast<const int32_t*>(panel) + group / depth * panel_rows + row);
        PITH_UNROLL
        for (int i = 0; i < depth; ++i) {
          if (group + i < begin || group + i >= end) continue;
          const Int32Vector integer = hn::ShiftRightSame(word, i % 4 * 8 + i / 4 * bits) & mask;
          store(dequantize(integer), y + (group + i - first) * panel_rows + row);
        }
      }
    }
  }
}

/// The storage must not be float32, which needs no widening.
void widen(const Encoding& encoding, const void* panel, int64_t first_block, int64_t first,
           int64_t count, float* y) {
  switch (encoding.storage) {
    case ElementType::f16: return widen_floats<hwy::float16_t>(panel, first, count, y);
    case ElementType::bf16: return widen_floats<hwy::bfloat16_t>(panel, first, count, y);
    case ElementType::u4: return widen_integers<4>(encoding, panel, first_block, first, count, y);
    default: return widen_integers<8>(encoding, panel, first_block, first, count, y);
  }
}

}  // namespace pith::runtime::PITH_TARGET

// Turns columns of an encoded panel into float32, with the very bits that `decode_row` gives.
#pragma once

#include "runtime_stub/simd/panel_decoder.h"

namespace pith::runtime::PITH_TARGET {

template <class Narrow>
void widen_floats(const void* panel, int64_t first, int64_t count, float* y) {
  for (int64_t i = 0; i < count * panel_rows; i += lanes) {
    store(load_widened<Narrow>(floats, panel, first * panel_rows + i), y + i);
  }
}

/// Returns one of each word's bytes, which is signed where dot products take it so.
HWY_INLINE Int32Vector byte_of(Int32Vector words, int index) {
  return takes_signed_inputs ? hn::ShiftRight<24>(hn::ShiftLeftSame(words, 24 - 8 * index))
                             : hn::ShiftRightSame(words, 8 * index) & splat_word(0xFF);
}

void widen_integers(const EncodedPanel& panel, int64_t first, int64_t count, float* y) {
  const Encoding& encoding = panel.encoding;
  const PanelDecoder decoder(encoding);
  const int64_t length = encoding.block;
  for (int64_t block = first / length; block * length < first + count; ++block) {
    const int64_t begin = larger(block * length, first);
    const int64_t end = smaller((block + 1) * length, first + count);
    PITH_ROLL
    for (int64_t row = 0; row < panel_rows; row += lanes) {
      const int64_t index = parameter_index(panel, block, row);
      const Vector scale = load_scales(panel, block, row);
      const Vector minimum = encoding.minimums != nullptr
                                 ? load_parameters(encoding, encoding.minimums, index)
                                 : splat(-0.0F);
      const Int32Vector zero = load_zero_points(encoding, index) + splat_word(decoder.lift);
      const int32_t* const words = static_cast<const int32_t*>(panel.elements) + row;
      for (int64_t column = begin & -4; column < end; column += 4) {
        const Int32Vector bytes = decoder.any_quad(words, column);
        PITH_UNROLL
        for (int i = 0; i < 4; ++i) {
          if (column + i < begin || column + i >= end) continue;
          const Vector integers = hn::ConvertTo(floats, byte_of(bytes, i) - zero);
          store(scale * integers + minimum, y + (column + i - first) * panel_rows + row);
        }
      }
    }
  }
}

/// The storage must not be float32, which needs no widening.
void widen(const EncodedPanel& panel, int64_t first, int64_t count, float* y) {
  switch (panel.encoding.storage) {
    case ElementType::f16: return widen_floats<hwy::float16_t>(panel.elements, first, count, y);
    case ElementType::bf16: return widen_floats<hwy::bfloat16_t>(panel.elements, first, count, y);
    default: return widen_integers(panel, first, count, y);
  }
}

}  // namespace pith::runtime::PITH_TARGET

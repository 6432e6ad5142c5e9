// The GEMV of floats and blocks of integers, by dot products of bytes.
//
// Each weight is used once, so memory sets the pace. A panel is read from end to end, and its codes
// become bytes in registers. An input is one byte, or three digits that each have their own sums.
#pragma once

#include "runtime_stub/simd/blockwise_operands.h"

namespace pith::runtime::PITH_TARGET {
namespace {

template <int bits, int digits>
class BlockwiseGemv {
 public:
  HWY_INLINE explicit BlockwiseGemv(const BlockwiseProduct& product)
      : product_(product), decoder_(*product.encoding) {}

  HWY_INLINE void run() const {
    for (int64_t channel = product_.first_channel & -panel_rows; channel < product_.last_channel;
         channel += panel_rows) {
      for (int64_t row = 0; row < product_.rows; ++row) multiply(row, channel);
    }
  }

 private:
  static constexpr int chunk = Chunks<bits>::columns;
  static constexpr int64_t fetch_distance = 4096;

  /// Narrower weights cannot saturate. On x86 they are the unsigned operand here.
  using Dots = hwy::If<bits == 8, ExactDots, ByteDots>;

  HWY_INLINE void add_chunk(Words (&sums)[digits], const int32_t* words, const uint8_t* x) const {
    PITH_UNROLL
    for (int quad = 0; quad < chunk / 4; ++quad) {
      const Words weights = words_of([&](int v) PITH_INLINE_LAMBDA {
        return decoder_.template quad<bits>(words + v * lanes, quad);
      });
      PITH_UNROLL
      for (int digit = 0; digit < digits; ++digit) {
        int32_t inputs;
        __builtin_memcpy(&inputs, x + digit * product_.row_step + 4 * quad, 4);
        sums[digit] = words_of([&](int v) PITH_INLINE_LAMBDA {
          return add_dots<Dots>(sums[digit].parts[v], weights.parts[v], splat_word(inputs));
        });
      }
    }
  }

  HWY_INLINE void multiply(int64_t row, int64_t channel) const {
    const EncodedPanel panel = panel_at(product_, channel / panel_rows);
    auto chunks = chunks_of<bits>(product_, panel, fetch_distance);
    int32_t spare[Chunks<bits>::words];
    const uint8_t* x = product_.bytes + row * digits * product_.row_step;
    Vector totals[panel_vectors];
    for (Vector& total : totals) total = splat(0);

    for_each_span(product_, [&](int64_t index, int64_t block) PITH_INLINE_LAMBDA {
      const InputSpan& span = product_.input_spans[row * product_.spans + index];
      Words sums[digits];
      PITH_UNROLL
      for (int digit = 0; digit < digits; ++digit) {
        const uint32_t lifted = static_cast<uint32_t>(span.sums[digit]) * -decoder_.lift;
        sums[digit] = splat_words(takes_signed_inputs ? 0 : static_cast<int32_t>(lifted));
      }
      for (const uint8_t* const end = x + product_.span; x != end; x += chunk) {
        add_chunk(sums, chunks.next(spare), x);
      }

      PITH_UNROLL
      for (int v = 0; v < panel_vectors; ++v) {
        Vector sum = hn::ConvertTo(floats, sums[0].parts[v]);
        for (int digit = 1; digit < digits; ++digit) {
          sum = multiply_add(sum, splat(256), hn::ConvertTo(floats, sums[digit].parts[v]));
        }
        const Vector scales = load_scales(panel, block, v * lanes);
        totals[v] = multiply_add(sum * splat(span.scale), scales, totals[v]);
        if (!has_offsets(panel.encoding)) continue;
        const Vector offsets = load_offsets(panel, block, v * lanes, scales);
        totals[v] = multiply_add(offsets, splat(span.total), totals[v]);
      }
    });

    float all[1][panel_rows];
    PITH_UNROLL
    for (int v = 0; v < panel_vectors; ++v) store(totals[v], all[0] + v * lanes);
    store_sums(product_, row, channel, all);
  }

  const BlockwiseProduct product_;
  const PanelDecoder decoder_;
};

template <int digits>
HWY_INLINE void multiply_narrow(const BlockwiseProduct& product) {
  switch (product.encoding->high_bits) {
    case 0: return BlockwiseGemv<4, digits>(product).run();
    case 1: return BlockwiseGemv<5, digits>(product).run();
    default: return BlockwiseGemv<6, digits>(product).run();
  }
}

}  // namespace

void gemv_blockwise(const BlockwiseProduct& product) {
  round_inputs<1>(product);
  if (product.encoding->storage == ElementType::i8) return BlockwiseGemv<8, 1>(product).run();
  multiply_narrow<1>(product);
}

void gemv_digits(const BlockwiseProduct& product) {
  round_inputs<input_digits>(product);
  multiply_narrow<input_digits>(product);
}

}  // namespace pith::runtime::PITH_TARGET

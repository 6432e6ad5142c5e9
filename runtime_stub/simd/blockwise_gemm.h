// The GEMM of floats and blocks of integers, by dot products of bytes.
//
// A few panels at a time are unpacked to signed bytes, and all rows meet them in tiles. A tile sums
// one span at a time, scales those sums, and adds them to floats.
#pragma once

#include "runtime_stub/simd/blockwise_operands.h"
#include "runtime_stub/simd/blockwise_tile.h"

namespace pith::runtime::PITH_TARGET {
namespace {

/// Sums start from the bits of this float. Under 2^22 an integer then adds to both alike, so one
/// subtraction converts the sum.
constexpr float sum_origin = 0x1.8p23F;

template <class Dots>
class BlockwiseGemm {
 public:
  HWY_INLINE BlockwiseGemm(const BlockwiseProduct& product, const TileInputs& inputs)
      : product_(product), inputs_(inputs), span_words_((product.span / 4 + 3) * Tile::width) {}

  HWY_INLINE void run() const {
    const PanelDecoder decoder(*product_.encoding);
    for (int64_t origin = product_.first_channel & -panel_rows; origin < product_.last_channel;
         origin += group) {
      for (int channel = 0; channel < group; channel += lanes) {
        switch (decoder.bits) {
          case 4: unpack<4>(decoder, origin, channel); break;
          case 5: unpack<5>(decoder, origin, channel); break;
          case 6: unpack<6>(decoder, origin, channel); break;
          default: unpack<8>(decoder, origin, channel);
        }
      }
      for (int64_t row = 0; row < product_.rows; row += Tile::rows) {
        for (int channel = 0; channel < group; channel += Tile::width)
          multiply(row, origin, channel);
      }
    }
  }

 private:
  using Tile = BlockwiseTile<Dots>;
  /// How many channels are unpacked at a time.
  static constexpr int group = int8_panels * panel_rows;
  static_assert(int8_panels <= most_tile_panels && blockwise_tile_rows % Tile::rows == 0);

  /// What a tile's channels have for each span. Its lines follow.
  struct Unpacked {
    int32_t* lines() { return reinterpret_cast<int32_t*>(this + 1); }

    int32_t start[Tile::width];
    float scales[Tile::width];
    float offsets[Tile::width];
  };

  /// Takes any of the group's channels that the tile has.
  HWY_INLINE Unpacked& unpacked(int channel, int64_t span) const {
    const int64_t index = channel / Tile::width * product_.spans + span;
    return *reinterpret_cast<Unpacked*>(product_.unpacked + index * span_words_);
  }

  /// Unpacks one vector of the group's channels. Panels beyond the last repeat it.
  template <int bits>
  HWY_NOINLINE void unpack(const PanelDecoder decoder, int64_t origin, int channel) const {
    const BlockwiseGemm self = *this;
    const BlockwiseProduct& product = self.product_;
    const EncodedPanel panel =
        panel_at(product, smaller(origin + channel, product.last_channel - 1) / panel_rows);
    const int row = channel % panel_rows;
    const int place = channel % Tile::width;
    auto chunks = chunks_of<bits>(product, panel, 4 * int8_panels * product.panel_words);
    int32_t spare[Chunks<bits>::words];

    for_each_span(product, [&](int64_t span, int64_t block) PITH_INLINE_LAMBDA {
      Unpacked& to = self.unpacked(channel, span);
      int32_t* y = to.lines();
      Int32Vector lifted = splat_word(0);
      const auto line = [&](const int32_t* words, int quad) PITH_INLINE_LAMBDA {
        const Int32Vector bytes = decoder.template quad<bits>(words + row, quad);
        if (takes_signed_inputs) return bytes;
        const Int32Vector integers = (bytes + splat_byte(128 - decoder.lift)) ^ splat_byte(128);
        // Each input is 128 greater than its integer.
        lifted = add_dots<Dots>(lifted, splat_byte(128), integers);
        return integers;
      };
      for (int64_t column = 0; column < product.span; column += Chunks<bits>::columns) {
        const int32_t* const words = chunks.next(spare);
        PITH_UNROLL
        for (int quad = 0; quad < Chunks<bits>::columns / 4; quad += 2, y += 2 * Tile::width) {
          Tile::store_lines(line(words, quad), line(words, quad + 1), place / lanes, y);
        }
      }
      hn::StoreU(hn::BitCast(int32s, splat(sum_origin)) - lifted, int32s, to.start + place);
      const Vector scales = load_scales(panel, block, row);
      store(scales, to.scales + place);
      if (has_offsets(panel.encoding)) {
        store(load_offsets(panel, block, row, scales), to.offsets + place);
      }
    });
  }

  HWY_NOINLINE void multiply(int64_t row, int64_t origin, int channel) const {
    const int64_t spans = product_.spans;
    const int64_t length = product_.span;
    const TileInputs x{inputs_.first + row * inputs_.row_step, inputs_.row_step, inputs_.part_step};
    const InputSpan* const inputs = product_.input_spans + row * spans;
    const int64_t input_step = spans * static_cast<int64_t>(sizeof(InputSpan) / sizeof(float));
    typename Tile::template Slots<Vector> totals;
    Tile::for_each_slot([&](int r, int c) PITH_INLINE_LAMBDA { totals[r][c] = splat(0); });

    for (int64_t span = 0; span < spans; ++span) {
      Unpacked& weights = unpacked(channel, span);
      typename Tile::template Slots<Int32Vector> sums;
      const int32_t* start = weights.start;
      PITH_UNROLL
      for (auto& slots : sums) {
        // Loads are cheaper than the copies that a compiler would make.
        asm volatile("" : "+r"(start));
        PITH_UNROLL
        for (int c = 0; c < Tile::channel_slots; ++c) {
          slots[c] = hn::LoadU(int32s, start + c % Tile::vectors * lanes);
        }
      }
      Tile::add(sums, x, span * length, (span + 1) * length, weights.lines());
      Tile::for_each_slot([&](int r, int c) PITH_INLINE_LAMBDA {
        const Vector sum = hn::BitCast(floats, sums[r][c]) - splat(sum_origin);
        totals[r][c] = multiply_add(sum * Tile::of_rows(&inputs[span].scale, input_step, r),
                                    Tile::of_channels(weights.scales, c), totals[r][c]);
      });
    }
    for (int64_t span = 0; has_offsets(*product_.encoding) && span < spans; ++span) {
      const float* const offsets = unpacked(channel, span).offsets;
      Tile::for_each_slot([&](int r, int c) PITH_INLINE_LAMBDA {
        totals[r][c] = multiply_add(Tile::of_rows(&inputs[span].total, input_step, r),
                                    Tile::of_channels(offsets, c), totals[r][c]);
      });
    }

    alignas(64) float y[Tile::rows][Tile::width];
    Tile::for_each_slot([&](int r, int c)
                            PITH_INLINE_LAMBDA { Tile::store_slot(totals[r][c], r, c, y); });
    store_sums(product_, row, origin + channel, y);
  }

  const BlockwiseProduct product_;
  const TileInputs inputs_;
  const int64_t span_words_;
};

template <class Dots>
void multiply_blocks(const BlockwiseProduct& product) {
  // Idle rows fill the last tile.
  const int64_t rows = (product.rows + int8_rows - 1) / int8_rows * int8_rows;
  const int64_t step = product.row_step;
  __builtin_memset(product.bytes + product.rows * step, 0, (rows - product.rows) * step);
  __builtin_memset(product.input_spans + product.rows * product.spans, 0,
                   (rows - product.rows) * product.spans * sizeof(InputSpan));
  round_inputs<1>(product);
  const ByteRows bytes{product.bytes, step, rows, product.spans * product.span / 4, true};
  const TileInputs inputs = BlockwiseTile<Dots>::stage(bytes, product.bytes + rows * step, step);
  BlockwiseGemm<Dots>(product, inputs).run();
}

}  // namespace

void gemm_blockwise(const BlockwiseProduct& product) {
  if (product.encoding->storage == ElementType::i8) return multiply_blocks<ExactDots>(product);
  multiply_blocks<ByteDots>(product);
}

}  // namespace pith::runtime::PITH_TARGET

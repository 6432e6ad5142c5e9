// The GEMM of floats and blocks of integers, by dot products of bytes.
//
// A few panels at a time are unpacked to signed bytes, and all rows meet them in the int8 GEMM's
// tiles, a span at a time. Each span's sums are scaled and added to floats.
#pragma once

#include "runtime_stub/simd/blockwise_operands.h"
#include "runtime_stub/simd/int8_tiles.h"

#ifdef PITH_MATRIX_PRODUCT
#include "runtime_stub/simd/int8_pair_tiles.h"
#endif

namespace pith::runtime::PITH_TARGET {
namespace {

/// Sums start from the bits of this float. Under 2^22 an integer then adds to both alike, so one
/// subtraction converts the sum.
constexpr float sum_origin = 0x1.8p23F;

template <class Dots>
class BlockwiseGemm {
 public:
  HWY_INLINE BlockwiseGemm(const BlockwiseProduct& product, const TileInputs& inputs)
      : product_(product), inputs_(inputs), lines_(product.span / 4) {}

  HWY_INLINE void run() const {
    const PanelDecoder decoder(*product_.encoding);
    const int64_t last = (product_.last_channel - 1) / panel_rows;
    for (int64_t first = product_.first_channel / panel_rows; first <= last; first += panels) {
      for (int p = 0; p < panels; ++p) unpack(decoder, smaller(first + p, last), p);
      for (int64_t row = 0; row < product_.rows; row += int8_rows) multiply(row, first);
    }
  }

 private:
  static constexpr int panels = int8_panels;
  static constexpr int width = panels * panel_rows;
  static_assert(panels <= most_tile_panels && blockwise_tile_rows % int8_rows == 0);

  /// What is unpacked for each span.
  struct Unpacked {
    int32_t* lines() { return reinterpret_cast<int32_t*>(this + 1); }

    int32_t start[width];
    float scales[width];
    float offsets[width];
  };

  HWY_INLINE Unpacked& unpacked(int64_t span) const {
    return *reinterpret_cast<Unpacked*>(product_.unpacked + span * (lines_ + 3) * width);
  }

  /// Unpacks a panel into the tile's place `p`. Lines beyond the panel's end are zeros.
  HWY_NOINLINE void unpack(const PanelDecoder decoder, int64_t index, int p) const {
    const EncodedPanel panel = panel_at(product_, index);
    const auto* const words = static_cast<const int32_t*>(panel.elements);
    const int64_t columns = product_.columns;
    const int64_t lines = lines_;
    const int64_t upcoming = 4 * panels * product_.panel_words;
    for_each_span(product_, [&](int64_t span, int64_t block) PITH_INLINE_LAMBDA {
      Unpacked& to = unpacked(span);
      int32_t* y = to.lines() + p * lines * panel_rows;
      Words start = splat_words(__builtin_bit_cast(int32_t, sum_origin));
      const auto quad = [&](int64_t column) PITH_INLINE_LAMBDA {
        if (column >= columns) return splat_words(0);
        fetch_line(words + column * decoder.bits / 2, upcoming);
        return words_of([&](int v) PITH_INLINE_LAMBDA {
          const Int32Vector bytes = decoder.any_quad(words + v * lanes, column);
          if (takes_signed_inputs) return bytes;
          // Each input is 128 greater than its integer.
          const Int32Vector lowering = splat_byte(128 - decoder.lift);
          const Int32Vector integers = (bytes + lowering) ^ splat_word(sign_flips);
          start.parts[v] =
              start.parts[v] - add_dots<Dots>(splat_word(0), splat_word(sign_flips), integers);
          return integers;
        });
      };
      for (int64_t line = span * lines; line < (span + 1) * lines; line += 2, y += 2 * panel_rows) {
        store_lines(quad(4 * line), quad(4 * line + 4), y);
      }
      for (int v = 0; v < panel_vectors; ++v) {
        const int channel = p * panel_rows + v * lanes;
        const Vector scales = load_scales(panel, block, v * lanes);
        hn::StoreU(start.parts[v], int32s, to.start + channel);
        store(scales, to.scales + channel);
        if (!has_offsets(panel.encoding)) continue;
        store(load_offsets(panel, block, v * lanes, scales), to.offsets + channel);
      }
    });
  }

#ifdef PITH_MATRIX_PRODUCT
  static HWY_INLINE void store_lines(const Words& first, const Words& second, int32_t* y) {
    pair_lines(first, second, y);
  }

  HWY_INLINE TileSums<int8_rows, 1> multiply_span(int64_t row, int64_t span) const {
    Unpacked& weights = unpacked(span);
    const uint8_t* const x = inputs_.first + row * inputs_.row_step + 2 * span * product_.span;
    const auto start = [&](int) PITH_INLINE_LAMBDA { return reload_words(weights.start); };
    return multiply_pairs(x, 2 * inputs_.row_step, weights.lines(), lines_ / 2, start);
  }
#else
  static HWY_INLINE void store_lines(const Words& first, const Words& second, int32_t* y) {
    store_words(first, y);
    store_words(second, y + panel_rows);
  }

  HWY_INLINE TileSums<int8_rows, panels> multiply_span(int64_t row, int64_t span) const {
    Unpacked& weights = unpacked(span);
    TileInputs inputs = inputs_;
    inputs.first += span * product_.span;
    return multiply_tile<Dots, int8_rows, panels>({inputs, weights.lines(), lines_, weights.start},
                                                  row, 0);
  }
#endif

  HWY_NOINLINE void multiply(int64_t row, int64_t first_panel) const {
    const BlockwiseGemm self = *this;
    const int64_t spans = product_.spans;
    const InputSpan* const inputs = product_.input_spans + row * spans;
    alignas(64) float totals[int8_rows][width];
    PITH_UNROLL
    for (int i = 0; i < int8_rows * width; i += lanes)
      store(splat(0), &totals[i / width][i % width]);
    // Adds `term(r, channel, each)` times a channel's factor, where `each` is a row's own field.
    const auto add = [&](int64_t span, float InputSpan::* field, const float* factors,
                         const auto& term) PITH_INLINE_LAMBDA {
      Vector fields[int8_rows];
      PITH_UNROLL
      for (int r = 0; r < int8_rows; ++r) fields[r] = splat(inputs[r * spans + span].*field);
      PITH_UNROLL
      for (int channel = 0; channel < width; channel += lanes) {
        const Vector factor = load(factors + channel);
        PITH_UNROLL
        for (int r = 0; r < int8_rows; ++r) {
          float* const total = &totals[r][channel];
          store(multiply_add(term(r, channel, fields[r]), factor, load(total)), total);
        }
      }
    };

    for (int64_t span = 0; span < spans; ++span) {
      const auto sums = self.multiply_span(row, span);
      add(span, &InputSpan::scale, self.unpacked(span).scales,
          [&](int r, int channel, Vector scale) PITH_INLINE_LAMBDA {
            const Words& words = sums.of[r][channel / panel_rows];
            const Vector sum = hn::BitCast(floats, words.parts[channel % panel_rows / lanes]);
            return (sum - splat(sum_origin)) * scale;
          });
    }
    for (int64_t span = 0; has_offsets(*product_.encoding) && span < spans; ++span) {
      add(span, &InputSpan::total, self.unpacked(span).offsets,
          [](int, int, Vector total) PITH_INLINE_LAMBDA { return total; });
    }
    for (int64_t r = 0; r < smaller(int8_rows, product_.rows - row); ++r) {
      store_sums(product_, row + r, first_panel * panel_rows, width, totals[r]);
    }
  }

  const BlockwiseProduct product_;
  const TileInputs inputs_;
  /// How many words of a row a span has.
  const int64_t lines_;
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
  uint8_t* const staged = product.bytes + rows * step;
  const int64_t words = product.spans * product.span / 4;
#ifdef PITH_MATRIX_PRODUCT
  for (int64_t row = 0; row < rows; row += int8_rows) {
    pair_rows(product.bytes + row * step, step, words / 2, staged + row * step, 2 * step);
  }
  const TileInputs inputs{staged, step};
#else
  const TileInputs inputs =
      stage_inputs<Dots>({product.bytes, step, rows, words, true}, staged, step);
#endif
  BlockwiseGemm<Dots>(product, inputs).run();
}

}  // namespace

void gemm_blockwise(const BlockwiseProduct& product) {
  if (product.encoding->storage == ElementType::i8) return multiply_blocks<ExactDots>(product);
  multiply_blocks<ByteDots>(product);
}

}  // namespace pith::runtime::PITH_TARGET

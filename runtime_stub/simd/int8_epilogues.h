// What becomes of the sums of the int8 GEMM's tiles: bytes, or floats.
#pragma once

#include "runtime_stub/simd/int8_tiles.h"

namespace pith::runtime::PITH_TARGET {

inline constexpr int64_t int8_channels = int8_panels * panel_rows;

/// Makes bytes of the tiles from a channel on, where each panel has this much of its channels.
template <class Extent>
class ToBytes {
 public:
  ToBytes(const Int8Gemm& product, int64_t channel, Extent extent)
      : narrow_(product.requantization->result),
        multipliers_(product.requantization->multipliers + channel),
        zero_points_(product.weights.encoding->zero_points),
        rows_(product.row_scales),
        y_(product.requantization->result.y + channel),
        row_step_(product.weights.channels),
        extent_(extent) {
    if (zero_points_ != nullptr) zero_points_ += channel;
  }

  template <int rows, int panels>
  HWY_INLINE void operator()(int64_t row, TileSums<rows, panels> sums) const {
    if (HWY_UNLIKELY(zero_points_ != nullptr)) {
      PITH_UNROLL
      for (int i = 0; i < rows * panels; ++i) {
        const Words zeros = widen_bytes(zero_points_ + i % panels * panel_rows);
        const Int32Vector input_sum = splat_word(rows_[row + i / panels].sum);
        Words& sum = sums.of[i / panels][i % panels];
        sum = words_of(
            [&](int v) PITH_INLINE_LAMBDA { return sum.parts[v] - zeros.parts[v] * input_sum; });
      }
    }
    PITH_UNROLL
    for (int p = 0; p < panels; ++p) {
      const Words factors = load_words(multipliers_ + p * panel_rows);
      PITH_UNROLL
      for (int r = 0; r < rows; ++r) {
        extent_.store(narrow_(multiply_fixed(sums.of[r][p], factors)),
                      y_ + (row + r) * row_step_ + p * panel_rows);
      }
    }
  }

 private:
  Narrower narrow_;
  const int32_t* multipliers_;
  const std::byte* zero_points_;
  const Int8Row* rows_;
  int8_t* y_;
  int64_t row_step_;
  Extent extent_;
};

/// What makes floats of the sums of one panel. It fuses no multiplication and addition, which the
/// scalar target could not.
class FloatPanel {
 public:
  void read(const Int8Gemm& product, int64_t channel) {
    const Encoding& encoding = *product.weights.encoding;
    channel_ = channel;
    count_ = smaller(product.last_channel - channel, panel_rows);
    for (int64_t i = 0; i < panel_rows; i += lanes) {
      store(load_parameters(encoding, encoding.scales, channel + i), scales_ + i);
      store(load_parameters(encoding, encoding.minimums, channel + i), minimums_ + i);
      hn::StoreU(load_zero_points(encoding, channel + i), int32s, zero_points_ + i);
      store(splat(-0.0F), bias_ + i);
    }
    if (product.epilogue.bias == nullptr) return;
    for_each_strip(0, count_, [&](auto strip) PITH_INLINE_LAMBDA {
      strip.store(strip.load(product.epilogue.bias + channel), bias_);
    });
  }

  /// The rows of `sums` are `int8_channels` apart.
  HWY_NOINLINE void finish(const Int8Gemm& product, int64_t first_row, int64_t rows,
                           const int32_t* sums) const {
    if (has_offsets(*product.weights.encoding)) {
      finish_rows<true>(product, first_row, rows, sums);
    } else {
      finish_rows<false>(product, first_row, rows, sums);
    }
  }

 private:
  template <bool with_offsets>
  HWY_INLINE void finish_rows(const Int8Gemm& product, int64_t first_row, int64_t rows,
                              const int32_t* sums) const {
    const Words weight_sums = load_words(product.weights.sums + channel_);
    const Epilogue<float> epilogue = product.epilogue;
    const int64_t step = product.weights.channels;
    const bool is_signed = product.is_signed;
    const Int8Row* row = product.row_scales + first_row;
    for (int64_t output = first_row * step + channel_; rows > 0;
         --rows, ++row, sums += int8_channels, output += step) {
      const Int32Vector zero = splat_word(zero_point_as_read(row->scale.zero_point, is_signed));
      Vector values[panel_vectors];
      PITH_UNROLL
      for (int v = 0; v < panel_vectors; ++v) {
        const int64_t i = v * lanes;
        Int32Vector sum = hn::LoadU(int32s, sums + i) - weight_sums.parts[v] * zero;
        if (with_offsets) sum = sum - hn::LoadU(int32s, zero_points_ + i) * splat_word(row->sum);
        Vector value = hn::ConvertTo(floats, sum) * load(scales_ + i);
        if (with_offsets) value = value + splat(static_cast<float>(row->sum)) * load(minimums_ + i);
        values[v] = value * splat(row->scale.scale) + load(bias_ + i);
      }
      store_row(values, epilogue, output);
    }
  }

  HWY_INLINE void store_row(Vector (&values)[panel_vectors], const Epilogue<float>& epilogue,
                            int64_t output) const {
    if (count_ < panel_rows) {
      float part[panel_rows];
      Band<panel_vectors>{0}.store(values, part);
      for_each_strip(0, count_, [&](auto strip) PITH_INLINE_LAMBDA {
        store_product(load(part + strip.index), strip,
                      {epilogue.result, nullptr, epilogue.residual}, output);
      });
      return;
    }
    if (epilogue.residual != nullptr) {
      PITH_UNROLL
      for (int v = 0; v < panel_vectors; ++v) {
        values[v] = values[v] + load(epilogue.residual + output + v * lanes);
      }
    }
    Band<panel_vectors>{output}.store(values, epilogue.result);
  }

  int64_t channel_;
  int64_t count_;
  float scales_[panel_rows];
  float minimums_[panel_rows];
  int32_t zero_points_[panel_rows];
  float bias_[panel_rows];
};

struct ToFloats {
  template <int rows, int panels>
  HWY_INLINE void operator()(int64_t row, const TileSums<rows, panels>& tile) const {
    alignas(64) int32_t sums[rows * int8_channels];
    PITH_UNROLL
    for (int i = 0; i < rows * panels; ++i) {
      store_words(tile.of[i / panels][i % panels],
                  sums + i / panels * int8_channels + i % panels * panel_rows);
    }
    for (int p = 0; p < panels; ++p)
      parameters[p].finish(product, row, rows, sums + p * panel_rows);
  }

  const Int8Gemm& product;
  const FloatPanel* parameters;
};

}  // namespace pith::runtime::PITH_TARGET

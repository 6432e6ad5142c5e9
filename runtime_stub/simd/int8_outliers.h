// Lets x86 without VNNI use its instruction for bytes, and stay exact.
//
// That instruction cannot saturate on inputs of 7 bits. Most inputs lie in a window of that width
// around their zero point, so each is split as
//
//   x = the window's base + its place in the window + what lies outside
//
// The tiles multiply the places. The other two terms go into what their sums start from.
#pragma once

#include "runtime_stub/simd/int8_tiles.h"

namespace pith::runtime::PITH_TARGET {

class Outliers {
 public:
  /// Returns false if so many words lie outside that `ExactDots` is faster.
  bool split(const Int8Gemm& product, int64_t lines, int64_t row_step) {
    product_ = &product;
    places = {product.scratch, row_step, 0};
    first_ = last_ = reinterpret_cast<Outlier*>(product.scratch + product.rows * row_step);
    const hn::Repartition<uint8_t, decltype(int32s)> bytes;
    const Int32Vector flip = splat_word(product.is_signed ? sign_flips : 0);
    const Outlier* const most = first_ + product.rows * lines / 10;
    for (int32_t row = 0; row < product.rows; ++row) {
      const auto* x = reinterpret_cast<const int32_t*>(product.inputs + row * product.input_step);
      const auto base = hn::Set(bytes, static_cast<uint8_t>(base_of(row)));
      for (int32_t line = 0; line < lines; line += lanes) {
        const int64_t count = smaller(lines - line, lanes);
        const Int32Vector words =
            (count == lanes ? hn::LoadU(int32s, x + line) : hn::LoadN(int32s, x + line, count)) ^
            flip;
        const auto place =
            hn::Min(hn::SaturatedSub(hn::BitCast(bytes, words), base), hn::Set(bytes, 127));
        hn::StoreU(place, bytes, product.scratch + row * row_step + int64_t{4} * line);

        const Int32Vector inside = hn::BitCast(int32s, place + base);
        uint64_t differing = hn::BitsFromMask(int32s, words != inside) & ((1U << count) - 1);
        if (differing == 0) continue;
        if (__builtin_popcountll(differing) > most - last_) return false;
        int32_t parts[ExactDots::parts][lanes];
        for (int part = 0; part < ExactDots::parts; ++part) {
          hn::StoreU(difference(words, inside, part), int32s, parts[part]);
        }
        for (; differing != 0; differing &= differing - 1) {
          const int lane = __builtin_ctzll(differing);
          *last_++ = {row, line + lane, {parts[0][lane], parts[1][lane]}};
        }
      }
    }
    return true;
  }

  /// Gives each row of the job its own start.
  template <int panels>
  void correct(Int8Tiles& job, int64_t channel) {
    constexpr int64_t width = panels * panel_rows;
    for (int64_t row = 0; row < product_->rows; ++row) {
      const Int32Vector base = splat_word(base_of(row));
      for (int64_t i = 0; i < width; i += lanes) {
        const Int32Vector sums = hn::LoadU(int32s, product_->weights.sums + channel + i);
        hn::StoreU(hn::LoadU(int32s, job.start + i) + sums * base, int32s,
                   starts_ + row * width + i);
      }
    }
    for (const Outlier* outlier = first_; outlier != last_; ++outlier) {
      PITH_UNROLL
      for (int64_t i = 0; i < width; i += lanes) {
        const int64_t line = i / panel_rows * job.lines + outlier->line;
        const Int32Vector weights =
            hn::LoadU(int32s, job.weights + line * panel_rows + i % panel_rows);
        int32_t* const start = starts_ + outlier->row * width + i;
        Int32Vector sum = hn::LoadU(int32s, start);
        for (int part = 0; part < ExactDots::parts; ++part) {
          sum = ExactDots::add(sum, splat_word(outlier->parts[part]),
                               ExactDots::weight_part(weights, part));
        }
        hn::StoreU(sum, int32s, start);
      }
    }
    job.start = starts_;
    job.start_step = width;
  }

  TileInputs places;

 private:
  /// What lies outside the window in one word, as `ExactDots` takes it.
  struct Outlier {
    int32_t row;
    int32_t line;
    int32_t parts[ExactDots::parts];
  };

  static HWY_INLINE Int32Vector difference(Int32Vector a, Int32Vector b, int part) {
    const hn::Repartition<int16_t, decltype(int32s)> pairs;
    return hn::BitCast(int32s, hn::BitCast(pairs, ExactDots::input_part(a, part)) -
                                   hn::BitCast(pairs, ExactDots::input_part(b, part)));
  }

  int32_t base_of(int64_t row) const {
    const int32_t zero =
        zero_point_as_read(product_->row_scales[row].scale.zero_point, product_->is_signed);
    return static_cast<int32_t>(smaller(larger(zero - 64, 0), 128));
  }

  const Int8Gemm* product_;
  Outlier* first_;
  Outlier* last_;
  int32_t starts_[most_int8_rows * int8_panels * panel_rows];
};

}  // namespace pith::runtime::PITH_TARGET

// The int8 GEMM for the target that PITH_TARGET names.
//
// Tiles sum the stored bytes as they are, and zero points are taken out afterwards:
//
//   sum((x - zx) * (w - zw)) = sum(x * w) - zx * sum(w) - zw * sum(x - zx)
#pragma once

#include "runtime_stub/simd/int8_epilogues.h"

#ifdef PITH_MATRIX_PRODUCT
#include "runtime_stub/simd/int8_pair_tiles.h"
#elif defined(PITH_BYTES_SATURATE)
#include "runtime_stub/simd/int8_outliers.h"
#endif

namespace pith::runtime::PITH_TARGET {
namespace {

int64_t lines_of(const Int8Gemm& product) { return (product.weights.columns + 3) / 4; }

/// Returns the bytes of a row in scratch memory.
int64_t row_step_of(const Int8Gemm& product) {
  return (product.weights.columns + int8_row_alignment - 1) & -int8_row_alignment;
}

/// Sets each row's sum of x - zx.
void sum_inputs(const Int8Gemm& product) {
  const int64_t columns = product.weights.columns;
  const Int32Vector flip = splat_word(product.is_signed != takes_signed_inputs ? sign_flips : 0);
  for (int64_t row = 0; row < product.rows; ++row) {
    const uint8_t* const x = product.inputs + row * product.input_step;
    Int32Vector sums = splat_word(0);
    int64_t i = 0;
    for (; i + 4 * lanes <= columns; i += 4 * lanes) {
      const Int32Vector words = hn::LoadU(int32s, reinterpret_cast<const int32_t*>(x + i));
      sums = add_dots(sums, words ^ flip, splat_word(0x01010101));
    }
    int32_t sum = hn::ReduceSum(int32s, sums);
    for (; i < columns; ++i) sum += zero_point_as_read(x[i], product.is_signed);
    Int8Row& own = product.row_scales[row];
    own.sum = sum - static_cast<int32_t>(columns) *
                        zero_point_as_read(own.scale.zero_point, product.is_signed);
  }
}

/// Stands for `Outliers` where the tiles read all of the inputs.
struct NoOutliers {
  template <int panels>
  void correct(Int8Tiles& /*job*/, int64_t /*channel*/) {}
};

template <class Dots>
class Int8Product {
 public:
  Int8Product(const Int8Gemm& product, const TileInputs& inputs)
      : product_(product), inputs_(inputs) {}

  void run(auto&& outliers) const {
    int64_t channel = product_.first_channel / panel_rows * panel_rows;
    while (channel < product_.last_channel) channel = run_panels(channel, outliers);
  }

 private:
  /// Does as many panels from the one at `channel` on as a tile takes. Returns where they end.
  template <int panels = int8_panels>
  int64_t run_panels(int64_t channel, auto& outliers) const {
    const int64_t end = channel + panels * panel_rows;
    const bool is_whole = channel >= product_.first_channel && end <= product_.last_channel;
    if constexpr (panels > 1) {
      if (!is_whole) return run_panels<panels / 2>(channel, outliers);
    }
    const Int8Weights& weights = product_.weights;
    const Requantization* const to = product_.requantization;
    alignas(64) int32_t start[panels * panel_rows] = {};
    for (int64_t i = 0; to != nullptr && i < panels * panel_rows; i += panel_rows) {
      store_words(first_sums(*to, weights.sums, channel + i), start + i);
    }
    Int8Tiles job{inputs_, weights.panels + channel * lines_of(product_), lines_of(product_),
                  start};
    outliers.template correct<panels>(job, channel);

    if (to == nullptr) {
      FloatPanel parameters[panels];
      for (int p = 0; p < panels; ++p) parameters[p].read(product_, channel + p * panel_rows);
      multiply<panels>(job, ToFloats{product_, parameters});
    } else if (is_whole) {
      multiply<panels>(job, ToBytes(product_, channel, WholePanel()));
    } else {
      const PartOfPanel part{larger(product_.first_channel, channel) - channel,
                             smaller(product_.last_channel, end) - channel};
      multiply<1>(job, ToBytes(product_, channel, part));
    }
    return end;
  }

  template <int panels>
  void multiply(const Int8Tiles& job, const auto& finish) const {
#ifdef PITH_MATRIX_PRODUCT
    if (pairs_.rows > 0) pairs_.multiply(job, finish);
    if (pairs_.rows < product_.rows) {
      multiply_tiles<Dots, 1, 2>(job, pairs_.rows, product_.rows, finish);
    }
#else
    multiply_tiles<Dots, panels>(job, 0, product_.rows, finish);
#endif
  }

  const Int8Gemm& product_;
  TileInputs inputs_;
#ifdef PITH_MATRIX_PRODUCT
  PairedOperands pairs_{inputs_, product_.rows, lines_of(product_), row_step_of(product_),
                        product_.scratch + product_.rows * row_step_of(product_)};
#endif
};

template <class Dots>
void multiply_by(const Int8Gemm& product) {
  const ByteRows rows{product.inputs, product.input_step, product.rows, lines_of(product),
                      product.is_signed};
  const TileInputs inputs = stage_inputs<Dots>(rows, product.scratch, row_step_of(product));
  Int8Product<Dots>(product, inputs).run(NoOutliers());
}

}  // namespace

void gemm_int8(const Int8Gemm& product) {
  if (has_offsets(*product.weights.encoding)) sum_inputs(product);
#ifdef PITH_BYTES_SATURATE
  if (product.weights.are_small) return multiply_by<ByteDots>(product);
  if (Outliers outliers; outliers.split(product, lines_of(product), row_step_of(product))) {
    return Int8Product<ByteDots>(product, outliers.places).run(outliers);
  }
#endif
  multiply_by<ExactDots>(product);
}

}  // namespace pith::runtime::PITH_TARGET

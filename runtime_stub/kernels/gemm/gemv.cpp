#include "runtime_stub/kernels/gemm/gemv.h"

#include <algorithm>
#include <array>

#include "runtime_stub/kernels/gemm/late_epilogue.h"

namespace pith::runtime {
namespace {

constexpr int64_t most_plain_rows = 4;

/// Returns the most rows for which reading the weights in place pays.
int64_t most_rows(const Matrix& weights) {
  using enum ElementType;
  const Encoding* encoding = weights.encoding;
  if (encoding == nullptr) return most_plain_rows;
  if (encoding->storage == f16 || encoding->storage == bf16) return 1;
  if (encoding->storage == u4) return Blockwise::takes(weights) ? Gemv::most_integer_rows : 0;
  if (encoding->storage != i8) return 0;
  // The microkernel sums each block of a row in one chain, and then the blocks in another. Beside
  // the rounding of such weights, longer chains than usual do no harm.
  const int64_t chain = std::max(encoding->block, encoding->blocks(weights.columns));
  return chain <= 8 * longest_chain ? Gemv::most_integer_rows : 0;
}

/// Turning such weights into floats takes far longer than turning the inputs into digits.
bool is_narrow(const Matrix& weights) {
  return Blockwise::takes(weights) && weights.encoding->storage == ElementType::u4;
}

void multiply_plain(CpuFeatures cpu, const Matrix& x, Interval rows, const Matrix& weights,
                    Interval channels, const Epilogue<float>& epilogue) {
  // Several rows take a piece of the weights in turn, while it is in the cache.
  const int64_t piece = rows.size() > 1 ? group_channels : channels.size();
  for (int64_t first = channels.first; first < channels.last; first += piece) {
    const int64_t count = std::min(channels.last - first, piece);
    for (int64_t row = rows.first; row < rows.last; ++row) {
      const int64_t output = row * weights.rows + first;
      float* y = epilogue.result + output;
      if (weights.column_step == 1) {
        simd::gemv[cpu](x.row(row), weights.row(first), weights.row_step, x.columns, y, count);
      } else {
        simd::gemv_transposed[cpu](x.row(row), weights.row(first), weights.column_step, count, y,
                                   x.columns);
      }
      if (epilogue.bias != nullptr) simd::add[cpu](y, 1, epilogue.bias + first, 1, y, count);
      finish_in_place(cpu, epilogue, output, count);
    }
  }
}

}  // namespace

bool Gemv::takes(const Tensor& weights) {
  return weights.encoding != nullptr && most_rows(Matrix::of(weights)) > 0;
}

Status Gemv::prepare(const Matrix& weights) {
  if (is_narrow(weights)) PITH_TRY(blockwise_.prepare(weights, most_integer_rows));
  return gemm_.prepare(weights);
}

void Gemv::multiply(const Matrix& x, Interval rows, const Matrix& weights, Interval channels,
                    const Epilogue<float>& epilogue, size_t worker) const {
  if (rows.size() > most_plain_rows || weights.encoding != nullptr) {
    return gemm_.multiply(x, rows, weights, channels, epilogue, worker);
  }
  const auto piece = [&](Interval depth, Interval some, const Epilogue<float>& own_epilogue) {
    multiply_plain(context_.cpu, x.slice_columns(depth), rows, weights.slice_columns(depth), some,
                   own_epilogue);
  };
  std::array<int64_t, most_plain_rows> outputs;
  for (int64_t i = 0; i < rows.size(); ++i) outputs[i] = (rows.first + i) * weights.rows;
  gemm_.sum_by_pieces(std::span(outputs).first(rows.size()), x.columns, channels, epilogue, worker,
                      piece);
}

void Gemv::multiply_all(const Matrix& x, const Matrix& weights, Interval channels,
                        const Epilogue<float>& epilogue) const {
  if (x.rows > most_rows(weights)) return gemm_.multiply_all(x, weights, channels, epilogue);
  if (is_narrow(weights)) {
    return blockwise_.multiply_all(simd::gemv_digits, x, weights, channels, epilogue);
  }
  const auto task = [&](int64_t, Interval rows, Interval some, size_t worker) {
    if (weights.encoding == nullptr) return multiply(x, rows, weights, some, epilogue, worker);
    if (is_real(weights.encoding->storage)) {
      return multiply_halves(x, weights, some, epilogue, worker);
    }
    for (int64_t row = rows.first; row < rows.last; ++row) {
      simd::gemv_integer[context_.cpu]({x.row(row), x.columns, weights.encoding, weights.data,
                                        some.first, some.last, row * weights.rows, epilogue});
    }
  };
  GemmWork{.rows = x.rows, .channels = channels, .depth = x.columns}.run(context_, task);
}

void Gemv::multiply_halves(const Matrix& x, const Matrix& weights, Interval channels,
                           const Epilogue<float>& epilogue, size_t worker) const {
  const float* const row = x.row(0);
  const int64_t output = 0;
  const int64_t panel_step = panel_rows * weights.columns;
  const auto piece = [&](Interval depth, Interval some, const Epilogue<float>& own_epilogue) {
    const int64_t index = some.first / panel_rows * panel_step + depth.first * panel_rows;
    const KRange<float> k_range{&row, depth.first, depth.size(),
                                static_cast<const uint16_t*>(weights.data) + index};
    simd::gemv_half[context_.cpu]({.k_ranges = &k_range,
                                   .k_range_count = 1,
                                   .rows = 1,
                                   .panel_step = panel_step,
                                   .first_channel = some.first,
                                   .last_channel = some.last,
                                   .outputs = &output,
                                   .epilogue = own_epilogue,
                                   .storage = weights.encoding->storage});
  };
  gemm_.sum_by_pieces({&output, 1}, x.columns, channels, epilogue, worker, piece);
}

}  // namespace pith::runtime

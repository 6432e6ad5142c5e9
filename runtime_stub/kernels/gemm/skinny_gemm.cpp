#include "runtime_stub/kernels/gemm/skinny_gemm.h"

#include <array>

namespace pith::runtime {

Status SkinnyGemm::prepare(const Matrix& weights, int64_t sections) {
  weights_ = weights;
  if (!k_ranges_.allocate(context_, sections)) return Status::out_of_memory();
  if (weights.encoding == nullptr) return {};
  PITH_TRY(weights_.make_float_panels(context_));
  auto* rows = context_.scratch<float>(weights.rows * weights.columns);
  if (rows == nullptr) return Status::out_of_memory();
  if (context_.only_measures) return {};
  simd::transpose[context_.cpu](weights_.data, panel_rows, rows, weights.columns, weights.columns,
                                weights.rows);
  weights_ = Matrix::row_major(rows, weights.rows, weights.columns);
  return {};
}

void SkinnyGemm::multiply(const RowBlock& block, const Epilogue& epilogue, size_t worker) const {
  const CpuFeatures cpu = context_.cpu;
  KRange* k_range = k_ranges_[worker];
  for (const RowBlock::Section& section : block.sections) {
    *k_range++ = {section.inputs, block.offset, block.section_length,
                  weights_.floats() + section.column};
  }
  std::array<float, most_block_rows> sums;
  for (int64_t channel = 0; channel < weights_.rows; ++channel) {
    simd::skinny_gemm[cpu](k_ranges_[worker], std::ssize(block.sections),
                           channel * weights_.columns, sums.data(), block.rows);
    if (epilogue.bias != nullptr) {
      simd::add[cpu](sums.data(), 1, epilogue.bias + channel, 0, sums.data(), block.rows);
    }
    for (int64_t row = 0; epilogue.residual != nullptr && row < block.rows; ++row) {
      sums[row] += epilogue.residual[block.outputs[row] + channel];
    }
    simd::activate[cpu](epilogue.activation, sums.data(), sums.data(), block.rows);
    for (int64_t row = 0; row < block.rows; ++row) {
      epilogue.result[block.outputs[row] + channel] = sums[row];
    }
  }
}

}  // namespace pith::runtime

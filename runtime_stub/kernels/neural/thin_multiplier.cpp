#include "runtime_stub/kernels/neural/thin_multiplier.h"

#include <array>

namespace pith::runtime {

Status ThinMultiplier::prepare(const Matrix& weights, int64_t segments) {
  weights_ = weights;
  if (!stretches_.allocate(context_, segments)) return Status::out_of_memory();
  if (weights.encoding == nullptr) return {};
  PITH_TRY(weights_.make_float_panels(context_));
  auto* rows = context_.scratch<float>(weights.rows * weights.columns);
  if (rows == nullptr) return Status::out_of_memory();
  simd::transpose[context_.target](weights_.data, panel_rows, rows, weights.columns,
                                   weights.columns, weights.rows);
  weights_ = Matrix::row_major(rows, weights.rows, weights.columns);
  return {};
}

void ThinMultiplier::multiply(const RowBlock& block, const Epilogue& epilogue,
                              size_t worker) const {
  const Target target = context_.target;
  Stretch* stretch = stretches_[worker];
  for (const RowBlock::Segment& segment : block.segments) {
    *stretch++ = {segment.inputs, block.offset, block.segment_length,
                  weights_.floats() + segment.column};
  }
  std::array<float, most_block_rows> sums;
  for (int64_t channel = 0; channel < weights_.rows; ++channel) {
    simd::dot_stretches[target](stretches_[worker], std::ssize(block.segments),
                                channel * weights_.columns, sums.data(), block.rows);
    if (epilogue.bias != nullptr) {
      simd::add[target](sums.data(), 1, epilogue.bias + channel, 0, sums.data(), block.rows);
    }
    for (int64_t row = 0; epilogue.residual != nullptr && row < block.rows; ++row) {
      sums[row] += epilogue.residual[block.outputs[row] + channel];
    }
    simd::activate[target](epilogue.activation, sums.data(), sums.data(), block.rows);
    for (int64_t row = 0; row < block.rows; ++row) {
      epilogue.result[block.outputs[row] + channel] = sums[row];
    }
  }
}

}  // namespace pith::runtime

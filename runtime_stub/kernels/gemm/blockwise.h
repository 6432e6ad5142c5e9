// Multiplies floats by blocks of integers with dot products of bytes. Each span of a row of inputs
// is rounded to integers with a scale of its own, so that an outlier harms only its neighbours.
#pragma once

#include "runtime_stub/kernels/gemm/matrix.h"

namespace pith::runtime {

class Blockwise {
 public:
  /// Up to so many rows, each reads the weights in place. More share their unpacking.
  static constexpr int64_t most_gemv_rows = 4;

  static bool takes(const Matrix& weights);

  explicit Blockwise(KernelContext& context) : context_(context) {}

  /// Call this first for each matrix to come, with the most rows that will meet it.
  Status prepare(const Matrix& weights, int64_t rows);
  /// Runs one of the blockwise microkernels on all workers.
  void multiply_all(const Microkernel<void(const BlockwiseProduct&)>& microkernel, const Matrix& x,
                    const Matrix& weights, Interval channels,
                    const Epilogue<float>& epilogue) const;

 private:
  KernelContext& context_;
  PerWorker<int32_t> scratch_;
  int64_t scratch_words_ = 0;
};

}  // namespace pith::runtime

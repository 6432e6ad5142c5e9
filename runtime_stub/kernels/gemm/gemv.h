// Multiplies a few rows of inputs by weights that are read in place: plain ones, or panels of 16
// bits or fewer.
//
// Each weight is used about once, as in a language model's decoding, so making float32 panels first
// would take longer than the products.
#pragma once

#include "runtime_stub/kernels/gemm/blockwise.h"
#include "runtime_stub/kernels/gemm/gemm.h"

namespace pith::runtime {

/// Has the interface of `Gemm`, to which it leaves all other products.
class Gemv {
 public:
  static constexpr int64_t most_integer_rows = 2;

  /// Returns whether there is any x that it multiplies by these panels itself.
  static bool takes(const Tensor& weights);

  explicit Gemv(KernelContext& context) : context_(context), gemm_(context), blockwise_(context) {}

  Status prepare(const Matrix& weights);
  /// Of the weights that it reads in place, this takes only plain ones.
  void multiply(const Matrix& x, Interval rows, const Matrix& weights, Interval channels,
                const Epilogue<float>& epilogue, size_t worker) const;
  void multiply_all(const Matrix& x, const Matrix& weights, Interval channels,
                    const Epilogue<float>& epilogue) const;

 private:
  void multiply_halves(const Matrix& x, const Matrix& weights, Interval channels,
                       const Epilogue<float>& epilogue, size_t worker) const;

  KernelContext& context_;
  Gemm<float> gemm_;
  Blockwise blockwise_;
};

}  // namespace pith::runtime

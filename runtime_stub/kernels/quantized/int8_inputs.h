// The input of an int8 GEMM as bytes, which it copies into the microkernel's blocks of rows.
#pragma once

#include <cstdint>

#include "runtime_stub/kernels/conv/window.h"
#include "runtime_stub/simd/int8_operands.h"

namespace pith::runtime {

class Int8Inputs {
 public:
  /// Takes bytes as they are.
  void view(const Tensor& x, const Int8Parameters& scale);
  /// Quantizes floats into scratch memory, as `parts` equal parts that each get their own range.
  /// `rows` is how many the GEMM has.
  Status quantize(KernelContext& context, const Tensor& x, int64_t parts, int64_t rows);

  /// Writes some rows of a matrix into the block.
  void copy_rows(Interval rows, int64_t channels, const Int8Gemm& block) const;
  /// Writes the windows at some positions, whose taps each have `depth` channels. `taps` is
  /// scratch memory.
  void copy_windows(const Window& window, Interval positions, int64_t depth, Tap* taps,
                    const Int8Gemm& block) const;

 private:
  const Int8Parameters& scale_of(int64_t row) const {
    return scales_ != nullptr ? scales_[row / part_rows_] : only_scale_;
  }

  const uint8_t* bytes_ = nullptr;
  Int8Parameters only_scale_;
  const Int8Parameters* scales_ = nullptr;
  int64_t part_rows_ = 0;
};

}  // namespace pith::runtime

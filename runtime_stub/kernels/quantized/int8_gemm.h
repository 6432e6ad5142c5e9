// The int8 GEMM of a dense or a conv: cuts it into blocks of rows for the microkernel.
//
// A row is one output's window. Where those lie in x as they must, they are read there. Otherwise a
// block of them is copied (im2col), with the zero point in the padding.
#pragma once

#include "runtime_stub/kernels/conv/window.h"

namespace pith::runtime {

/// Whether the int8 GEMM takes these weights.
bool has_int8_panels(const Tensor& weights);
/// `sums` is optional.
Int8Weights int8_weights(const Tensor& weights, const Tensor* sums);

/// Requires an i32 for each row of the weights' panels.
void require_panel_list(ShapeRule& rule, size_t operand);

struct Int8Inputs {
  const Int8Parameters& scale_of(int64_t row) const { return scales[row / rows_per_scale]; }
  void list_scales(Interval rows, Int8Row* list) const;

  const uint8_t* bytes = nullptr;
  const Int8Parameters* scales = nullptr;
  int64_t rows_per_scale = INT64_MAX;
};

/// Says where a block's results go, and runs it.
using FinishBlock = FunctionRef<void(Int8Gemm& block, Interval rows)>;

Status multiply_bytes(const KernelCall& call, const Int8Inputs& inputs, const Int8Weights& stored,
                      FinishBlock finish);

}  // namespace pith::runtime

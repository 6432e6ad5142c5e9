// What quantized_dense and quantized_conv add to their float namesakes.
#pragma once

#include "runtime_stub/kernels/kernel.h"

namespace pith::runtime {

// With weights of 8 bits per channel the sums are of integers. An x of float32, which has no scale,
// is then quantized first: each row of a dense, and each image of a conv, to its own range.

/// The part of their shape rules that is about element types and the input's parameters.
void require_quantized_input(ShapeRule& rule);

Status run_quantized_dense(const KernelCall& call);
Status run_quantized_conv(const KernelCall& call);

}  // namespace pith::runtime

// What quantized_dense and quantized_conv add to their float namesakes.
#pragma once

#include "runtime_stub/kernels/kernel.h"

namespace pith::runtime {

/// The part of their shape rules that is about element types and the input's parameters.
void require_quantized_input(ShapeRule& rule);

Status run_quantized_dense(const KernelCall& call);
Status run_quantized_conv(const KernelCall& call);

}  // namespace pith::runtime

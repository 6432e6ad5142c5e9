// The bias, residual and activation that dense, conv and conv_transpose share.
#pragma once

#include "runtime_stub/kernels/kernel.h"
#include "runtime_stub/simd/microkernels.h"

namespace pith::runtime {

/// Checks them against the shape of the product, which it then gives the result.
void finish_with_epilogue(ShapeRule& rule, Sizes product);

/// The call must be in float32.
Epilogue read_epilogue(const KernelCall& call);

}  // namespace pith::runtime

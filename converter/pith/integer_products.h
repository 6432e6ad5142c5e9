// Gives the products that a source has in integers the runtime's kernels for them.
#pragma once

#include "optimizer/ir/graph.h"
#include "optimizer/rewrite/options.h"

namespace pith {

/// matmul(dequantize<i32>(x), dequantize<i32>(W)) -> cast<i32>(quantized_dense(x, W)), and conv
///
/// Those kernels sum as integers, but give float32. So the input channels are cut into as few
/// pieces as keep every sum exact, whatever the input is, and the pieces' results are added.
/// A short matmul of two computed operands becomes one of float32.
void lower_integer_products(Module& module);

/// dense(x, W that `allows_byte_inputs`) -> blockwise_dense(x, W)
///
/// It is on and off with the rule `quantized-product`.
void round_inputs_where_allowed(Module& module, const OptimizeOptions& options);

}  // namespace pith

// The fully connected layer, and the epilogue that it shares with the convolutions: a bias, a
// residual and an activation.
#pragma once

#include "runtime_stub/kernels/activation.h"
#include "runtime_stub/kernels/gemm/gemm.h"

namespace pith::runtime {

/// Checks the epilogue against the shape of the product, which it then gives the result.
void finish_with_epilogue(ShapeRule& rule, Sizes product);

/// Requires the element types of a half_product.
void require_halves(ShapeRule& rule);
/// Runs a half_product with a kernel for float32, on copies of its tensors.
Status run_widened(const KernelCall& call, KernelFunction run);

template <class T>
Epilogue<T> read_epilogue(const KernelCall& call) {
  return {call.output().as<T>(), data_or_null<T>(call.optional_input(2)),
          data_or_null<T>(call.optional_input(3)), read_activation(call.attributes)};
}

/// Checks x against the weights, and returns the shape of their product.
Sizes dense_sizes(ShapeRule& rule);
void dense_shape(ShapeRule& rule);

/// Multiplies the rows of operand 0 by the weights, with a `Gemm` or a `Gemv`.
template <class T, class Method = Gemm<T>>
Status run_dense(const KernelCall& call) {
  const Matrix weights = Matrix::of(call.input(1));
  const Matrix x =
      Matrix::row_major(call.input(0).data, call.output().count() / weights.rows, weights.columns);
  Method method(call.context);
  PITH_TRY(method.prepare(weights));
  method.multiply_all(x, weights, {0, weights.rows}, read_epilogue<T>(call));
  return {};
}

}  // namespace pith::runtime

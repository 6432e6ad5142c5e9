// The operator blockwise_dense: narrow weights times inputs that are rounded to bytes as it runs.
#include "runtime_stub/kernels/gemm/blockwise.h"
#include "runtime_stub/kernels/gemm/dense.h"

namespace pith::runtime {
namespace {

Status run_blockwise_dense(const KernelCall& call) {
  const Matrix weights = Matrix::of(call.input(1));
  if (!Blockwise::takes(weights)) return run_dense<float>(call);
  const Matrix x =
      Matrix::row_major(call.input(0).data, call.output().count() / weights.rows, weights.columns);
  Blockwise product(call.context);
  PITH_TRY(product.prepare(weights, x.rows));
  const bool has_few_rows = x.rows <= Blockwise::most_gemv_rows;
  product.multiply_all(has_few_rows ? simd::gemv_blockwise : simd::gemm_blockwise, x, weights,
                       {0, weights.rows}, read_epilogue<float>(call));
  return {};
}

}  // namespace

const Kernel kernels::blockwise_dense{dense_shape, run_blockwise_dense, Kernel::takes_scratch};

}  // namespace pith::runtime

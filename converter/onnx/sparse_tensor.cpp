#include "converter/onnx/sparse_tensor.h"

#include <onnx/onnx_pb.h>

#include "optimizer/ir/formula.h"

namespace pith {

Value& import_sparse(const onnx::SparseTensorProto& tensor, TensorReader& tensors,
                     Builder& builder) {
  // Pruning leaves at least one weight in so many.
  constexpr int64_t sparsest = 256;
  const Constant dense = tensors.read(tensor);
  const Constant values = tensors.read(tensor.values());
  if (dense.count() <= sparsest * std::max<int64_t>(values.count(), 1) ||
      builder.module().fold_budget.spend(static_cast<int64_t>(dense.bytes()))) {
    return builder.constant(dense);
  }
  const Formula zero(builder, builder.scalar(dense.element(), 0));
  const Formula shape = zero.integers({dense.shape().begin(), dense.shape().end()});
  if (values.count() == 0) return zero.expand({shape});

  // An index is either a row-major position, or a row of coordinates.
  const Formula indices = zero.constant(tensors.read(tensor.indices())).cast(ElementType::i64);
  const bool flat = indices.type().has_rank(1);
  return zero.expand({flat ? zero.integers({dense.count()}) : shape})
      .apply(Op::scatter_nd,
             {flat ? indices.unsqueeze({1}) : indices, zero.constant(values).flattened()})
      .reshape({shape});
}

}  // namespace pith

// Imports a sparse tensor, whose dense form may be far larger than the file.
#pragma once

#include "converter/onnx/tensor_reader.h"
#include "optimizer/ir/builder.h"

namespace pith {

/// Returns a dense constant for a pruned weight, or within the folding budget. Otherwise the device
/// scatters the values over zeros.
Value& import_sparse(const onnx::SparseTensorProto& tensor, TensorReader& tensors,
                     Builder& builder);

}  // namespace pith

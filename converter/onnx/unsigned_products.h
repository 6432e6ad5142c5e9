// Without VNNI, ONNX Runtime sums the products of unsigned and signed bytes in 16 bits, which
// saturate. Its products of unsigned bytes are exact on every processor.
#pragma once

#include <onnx/onnx_pb.h>

namespace pith {

/// Adds 128 to the signed operands of each integer product, and to their zero points. Returns
/// whether it found any.
bool make_products_unsigned(onnx::ModelProto& model);

}  // namespace pith

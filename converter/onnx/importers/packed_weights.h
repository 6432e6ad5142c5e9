// The operators of com.microsoft whose weights come in blocks, packed several to a byte.
#pragma once

#include "converter/onnx/node_import.h"

namespace pith {

void import_matmul_nbits(NodeImport& node);
void import_matmul_bnb4(NodeImport& node);
void import_gather_block_quantized(NodeImport& node);

}  // namespace pith

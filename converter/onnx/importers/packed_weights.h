// The operators of com.microsoft whose weights come in blocks, packed several to a byte.
#pragma once

#include "converter/onnx/importers/operands.h"

namespace pith {

/// Returns the unsigned integers that fill the bytes of the last axis from the low end, as float32.
Formula unpacked_floats(const Formula& bytes, int bits);

void import_matmul_nbits(NodeImport& node);
void import_matmul_bnb4(NodeImport& node);
void import_gather_block_quantized(NodeImport& node);

}  // namespace pith

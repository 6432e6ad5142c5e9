// Scales that are 0, subnormal or not finite. ONNX Runtime's quantizer gives one to every tensor in
// which it has seen an infinity, such as a mask. No tensor of the file carries such a scale.
#pragma once

#include "optimizer/ir/formula.h"

namespace pith::litert {

/// Returns the steps that a `quantize` node rounds: `x / scale`, where `scale` is the node's own,
/// shaped to broadcast.
Formula steps_of(const Node& quantize, const Formula& x, const Formula& scale);

/// An infinite scale makes NaN of its zero point. ONNX Runtime quantizes that to the lowest
/// integer, and XNNPACK to any. This has each `quantize` that it may reach take the lowest float.
void guard_quantized_nans(Module& module);

}  // namespace pith::litert

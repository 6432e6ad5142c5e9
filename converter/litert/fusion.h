// What LiteRT keeps with a tensor or an option, and the IR says with further nodes.
#pragma once

#include "converter/litert/model/model.h"

namespace pith::litert {

/// ADD then RELU -> ADD with an activation, and likewise.
void fuse_activations(Subgraph& graph);

/// DEQUANTIZE, an operator and QUANTIZE -> the operator on integers, where it has such a kernel.
void fuse_quantization(Subgraph& graph);

/// Stores the float constants that stand for 8-bit integers, or that are all halves, as those. With
/// `hybrid`, products read integer weights directly, and round their inputs to 8 bits as they run.
void narrow_constants(Subgraph& graph, bool hybrid);

}  // namespace pith::litert

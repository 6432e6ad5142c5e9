// What LiteRT keeps with a tensor or an option, and the IR says with further nodes.
#pragma once

#include "converter/litert/model/model.h"

namespace pith::litert {

/// Fuses a clamp, such as RELU, into the product or the arithmetic that it follows.
void fuse_activations(Subgraph& graph);

/// Stores the float constants that stand for 8-bit integers, or that are all halves, as those. With
/// `hybrid`, products read integer weights directly, and round their inputs to 8 bits as they run.
void narrow_constants(Subgraph& graph, bool hybrid);

}  // namespace pith::litert

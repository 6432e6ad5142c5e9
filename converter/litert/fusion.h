// What LiteRT keeps with a tensor or an option, and the IR says with further nodes.
#pragma once

#include "converter/litert/model/model.h"

namespace pith::litert {

/// Fuses a clamp, such as RELU, into the product or the arithmetic that it follows.
void fuse_activations(Subgraph& graph);

}  // namespace pith::litert

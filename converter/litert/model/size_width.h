// Sizes are computed in i32, which LiteRT wants for shapes and can evaluate ahead of a run. But a
// model may also scale a size far up, as when it resamples a signal or turns samples into time.
#pragma once

#include "optimizer/ir/graph.h"

namespace pith::litert {

/// Returns i32 or i64: the type in which to run the program of a `sizes` node.
ElementType size_element(const Node& sizes);

}  // namespace pith::litert

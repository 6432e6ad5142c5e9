// The last step before writing: makes every region a subgraph that stands alone.
#pragma once

#include "optimizer/ir/graph.h"

namespace pith {

/// Afterwards a region reads only its own arguments, its own nodes and constants. Each `loop` is a
/// `while`, whose state starts with a counter, and each `if` and `while` lists its captures last.
void close_regions(Module& module);

}  // namespace pith

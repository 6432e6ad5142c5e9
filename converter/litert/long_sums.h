// Cuts long sums into short ones, since LiteRT adds a reduction's terms one by one in float32.
#pragma once

#include "optimizer/ir/graph.h"

namespace pith::litert {

/// Rewrites each sum or mean of floats that may have many terms. No rule could do this, since along
/// an open axis it would apply to its own result.
void split_long_sums(Module& module);

}  // namespace pith::litert

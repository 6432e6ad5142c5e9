// Proves what an attention's masks hide, where they follow from sizes alone.
#pragma once

#include "optimizer/ir/graph.h"

namespace pith {

/// Whether no query of an attention sees a key that comes after it. The last query is taken to be
/// at the last key.
bool hides_future(const Node& attention);

/// attention(q, k, v, mask) -> attention(q, k, v) {causal}, where the mask hides just the future.
void replace_causal_masks(Module& module);

}  // namespace pith

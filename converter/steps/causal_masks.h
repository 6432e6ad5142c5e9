// Proves what an attention's masks hide, where they follow from sizes alone.
#pragma once

#include "optimizer/ir/graph.h"

namespace pith {

/// Whether no query of an attention sees a key that comes after it. The last query is taken to be
/// at the last key.
bool hides_future(const Node& attention);

/// Throws a usage error of --tokens-only if the masks that it made hide every token from a query.
void refuse_blind_attention(const Module& module);

/// attention(q, k, v, mask) -> attention(q, k, v) {causal}, where the mask hides just the future.
void replace_causal_masks(Module& module);

}  // namespace pith

// What a run must meet so that its KV caches stay whole and within their ranges.
#pragma once

#include "optimizer/ir/graph.h"

namespace pith {

/// Has a range on a cache bound it after the run too, and has a decoder's mask cover the cache and
/// the new tokens. Under `tokens_only`, throws a usage error unless each token adds one entry.
void add_cache_demands(Module& module, bool tokens_only);

}  // namespace pith

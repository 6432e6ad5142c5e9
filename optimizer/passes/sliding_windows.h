// Has each KV cache whose readers see only a sliding window drop its older entries.
#pragma once

#include "optimizer/ir/graph.h"

namespace pith {

/// Takes a module whose states grow in place already, and gives such states their `window`. The
/// graph goes on counting every token: sizes come from `cache_length`, and masks cover them all. So
/// no pass that reads a cache's shape may follow.
void slide_windows(Module& module);

}  // namespace pith

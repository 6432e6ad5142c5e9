// Makes each state that only grows by `concat` or `extend_cache`, as a KV cache does, grow in
// place.
#pragma once

#include "optimizer/ir/graph.h"

namespace pith {

/// Gives such states their `growing_axis`, and moves that axis to the front, where new entries come
/// after all old ones in memory. Attention reads that layout. Any other reader gets a copy.
void grow_states_in_place(Module& module);

}  // namespace pith

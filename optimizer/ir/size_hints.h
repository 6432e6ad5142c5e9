// What the names of sizes are good for. Input sizes of one name are most often equal, but need not
// be, so names label ports and break ties, and never decide what a graph computes.
#pragma once

#include <string_view>

#include "optimizer/ir/size_algebra.h"

namespace pith {

/// Returns the name that a size would have if all those of one name were equal, or else "".
std::string_view hinted_name(Size size);

/// Whether the rest of the graph more likely uses `other` than `size`, which is known to be equal:
/// the batch of the new keys, say, rather than that of the KV cache they join.
bool is_better_spelling(Size other, Size size);

}  // namespace pith

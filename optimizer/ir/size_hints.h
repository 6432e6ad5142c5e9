// What the names of sizes are good for. Input sizes of one name are most often equal, but need not
// be, so names label ports and break ties, and never decide what a graph computes.
#pragma once

#include <string_view>

#include "optimizer/ir/size_algebra.h"

namespace pith {

/// The name that a size would have if all those of one name were equal. Empty if it has none.
std::string_view hinted_name(Size size);

/// Of two sizes that are known to be equal, whether `other` is the one that the rest of the graph
/// more likely uses: the batch of the new keys, say, rather than that of the cache they join.
bool is_better_spelling(Size other, Size size);

}  // namespace pith

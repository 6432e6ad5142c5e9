// Keeps the states that are KV caches in f16 or in 8 bits.
#pragma once

#include <string>
#include <vector>

#include "optimizer/ir/graph.h"

namespace pith {

/// Takes a module whose states grow in place already. New entries are narrowed as they are added,
/// and attention reads them so. Warns of the caches that stay as they are, and of those that
/// another operator needs a widened copy of. Throws a usage error if no cache can be narrowed.
void narrow_caches(Module& module, ElementType element, std::vector<std::string>& warnings);

}  // namespace pith

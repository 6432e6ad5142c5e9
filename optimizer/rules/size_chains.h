// Replaces the chains in which graphs compute shapes by single `sizes` nodes.
#pragma once

#include "optimizer/ir/graph.h"
#include "optimizer/rewrite/rule.h"

namespace pith {

/// Each symbol is read from the first value that has it as a size, which is most often an input of
/// the model. So no other value is held on to, or kept from a fusion, just for its shape.
int64_t collapse_size_chains(Module& module, Tier allowed);

}  // namespace pith

// Which of a graph's values depend on others.
#pragma once

#include <unordered_set>

#include "optimizer/ir/graph.h"

namespace pith::verify {

using ValueSet = std::unordered_set<const Value*>;

/// Returns the `sources`, the results of the nodes that pass `is_source`, and whatever is computed
/// from the elements of either. All results of a branch or a loop are if anything in it is.
ValueSet dependents(const Module& module, FunctionRef<bool(const Node&)> is_source,
                    ValueSet sources = {});

}  // namespace pith::verify

// Which of a graph's values depend on others.
#pragma once

#include <unordered_set>

#include "optimizer/ir/graph.h"

namespace pith::verify {

using ValueSet = std::unordered_set<const Value*>;
using NodeTest = FunctionRef<bool(const Node&)>;

/// Returns the results of the nodes that pass `is_source`, and whatever is computed from their
/// elements. All results of a branch or a loop are if anything in it is. It does not pass through
/// the nodes that pass `is_barrier`.
ValueSet dependents(const Module& module, NodeTest is_source, NodeTest is_barrier);
ValueSet dependents(const Module& module, NodeTest is_source);

/// Returns the inputs, and likewise whatever is computed from their elements.
ValueSet dependents_of_inputs(const Module& module);

}  // namespace pith::verify

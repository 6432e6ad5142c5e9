// Checks the IR's invariants: use lists, visibility, region signatures and types.
#pragma once

#include "optimizer/ir/graph.h"

namespace pith {

/// Throws a `std::logic_error` that names the first fault.
void verify(const Module& module);

/// Checks only that a node has the operands and regions that its operator needs.
void verify_signature(const Node& node);

}  // namespace pith

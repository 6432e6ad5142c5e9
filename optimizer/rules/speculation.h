// Which nodes may run where the model would not have run them.
#pragma once

#include "optimizer/ir/graph.h"

namespace pith {

/// Whether the node is pure, and succeeds on any operands of these types. Whatever is not proved so
/// is taken to fail: an index, a divisor, a reshape or a broadcast may be right only where it is.
bool cannot_fail(const Node& node);

}  // namespace pith

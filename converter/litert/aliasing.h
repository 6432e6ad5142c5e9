// LiteRT's memory planner lets a view share its operand's memory, and lets arithmetic overwrite an
// operand that nothing else reads. In a chain of such sharing it counts the readers of only the
// first and the last tensor, so one in the middle may be overwritten while it is still needed.
#pragma once

#include "converter/litert/model/model.h"

namespace pith::litert {

/// Gives each operator that could do so a copy to overwrite. No pass may follow that adds views.
void copy_shared_operands(Subgraph& graph);

}  // namespace pith::litert

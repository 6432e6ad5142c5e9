// Stores float constants as the integers or halves that they stand for.
#pragma once

#include "converter/litert/model/model.h"

namespace pith::litert {

/// Each narrow constant gets the operators that widen it exactly, unless a kernel may read it as it
/// is. With `hybrid`, products read bytes so, and round their inputs to 8 bits as they run.
void narrow_constants(Subgraph& graph, bool hybrid);

}  // namespace pith::litert

// The one node that takes several operators, since LiteRT's kernel has other results than the IR's.
#pragma once

#include <vector>

#include "converter/litert/model/model.h"

namespace pith::litert {

/// Adds the operators of a node for which `is_sorted_suppression` holds, all but the last, which it
/// returns. `operands` are the boxes, the scores, the limit and the threshold of overlap.
Operator suppression(Subgraph& graph, const std::vector<TensorId>& operands);

}  // namespace pith::litert

// Turns a legalized module into a LiteRT model: a subgraph for each region, a tensor for each value
// and an operator for each node.
#pragma once

#include <vector>

#include "converter/litert/model/model.h"
#include "converter/onnx/import.h"
#include "optimizer/ir/graph.h"

namespace pith::litert {

/// Adds to `problems` each node that LiteRT cannot express. The model is then of no use.
TfliteModel select_operators(const Module& legal, const SizeGuesses& stand_ins,
                             std::vector<Problem>& problems);

}  // namespace pith::litert

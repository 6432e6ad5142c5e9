// The float64 that Pith itself brings into a model.
#pragma once

#include "optimizer/ir/graph.h"

namespace pith::litert {

/// Some importers expand an operator in float64, although its operands and results have other
/// types. Where LiteRT could not follow them, this makes the expansion's arithmetic float32, which
/// is all that the model asks for. It must run before the optimizer merges nodes' origins.
void round_own_doubles(Module& module);

}  // namespace pith::litert

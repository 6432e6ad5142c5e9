// The LiteRT operator for one node that is in a form of forms.h.
#pragma once

#include "converter/litert/model/model.h"
#include "optimizer/ir/graph.h"
#include "runtime_stub/base/function_ref.h"

namespace pith::litert {

/// Returns the operator with its inputs and options. Constants that LiteRT spells otherwise are
/// added to `graph`. Throws an `Error` that says what to try if there is no such operator.
Operator operator_for(const Node& node, Subgraph& graph,
                      FunctionRef<TensorId(const Value&)> tensor);

}  // namespace pith::litert

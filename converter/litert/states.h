// States as resource variables, and the signatures through which an app reaches them.
#pragma once

#include "converter/litert/model/model.h"
#include "converter/options/options.h"
#include "converter/pipeline/stored_model.h"
#include "optimizer/ir/graph.h"

namespace pith::litert {

/// Throws an `Error` for a state that no variable can hold.
void check_states(const Module& module, const ConvertOptions& options);

/// Where an empty output is to leave a state as it is, has the module yield the old one instead.
void keep_states_unless_empty(Module& module);

/// Takes the states out of the main subgraph's ports, which are still the module's, and keeps them
/// in variables. A step that follows must expect operators without operands or results.
void keep_in_variables(TfliteModel& model, const Module& legal, const OptimizeOptions& options);

/// Makes a file that has been read look as the source does: its states become ports of the main
/// subgraph again, and the operators that are part of no run go.
std::vector<StoredModel::State> take_states(TfliteModel& model);

}  // namespace pith::litert

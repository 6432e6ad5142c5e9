// Finds the outputs that are meant to become inputs of the next run.
//
// No graph says so outright: a picture that is filtered looks just like a state that is updated. So
// names propose pairs, the graph corrects them and adds those of its recurrent cells, and each pair
// is then weighed by all that speaks for and against it.
#pragma once

#include <vector>

#include "optimizer/ir/graph.h"

namespace pith {

/// Indices among a module's ports.
struct PortPair {
  size_t output;
  size_t input;
};

struct Pairing {
  std::vector<PortPair> settled;
  /// The pairs that might be state, and that only the user can decide.
  std::vector<PortPair> doubtful;
};

/// Whether the output's type suits the input, and that can be a state.
bool can_carry(const Module& module, PortPair pair);

/// Searches the ports that are no state yet. The pairs are in the order of the outputs.
Pairing find_pairs(const Module& module);

}  // namespace pith

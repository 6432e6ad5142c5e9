// Pairs outputs with the inputs that they become in the next run.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "optimizer/ir/graph.h"

namespace pith {

struct StateOptions {
  bool empty() const { return pairs.empty() && !automatic; }

  /// This maps an output's name to an input's. One * in each stands for the same text.
  std::map<std::string, std::string> pairs;
  /// Whether to take the `likely_states` too.
  bool automatic = false;
};

/// Returns the names of the outputs and inputs that the graph and those names show to be state.
std::vector<std::pair<std::string, std::string>> likely_states(const Module& module);

/// Fills `module.states`. Throws a usage error.
void pair_states(Module& module, const StateOptions& options);

}  // namespace pith

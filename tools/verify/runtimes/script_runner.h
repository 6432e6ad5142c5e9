// Several runs of one foreign interpreter, for a file with states.
#pragma once

#include <span>

#include "tools/verify/runtimes/runner.h"

namespace pith::verify {

struct Turn {
  /// The states that it lacks go on from the turn before.
  NamedValues feed = {};
  /// Whether the states are reset first.
  bool resets = false;
};

/// Returns the last turn's answer. The runner must be that of a back end with an interpreter.
NamedValues run_in_turn(Runner& runner, std::span<const Turn> turns);

}  // namespace pith::verify

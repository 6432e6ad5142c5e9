// Takes a long prompt through a decoder in pieces, so that its memory does not grow with the
// prompt.
//
// The whole graph becomes the body of a loop, which carries the caches. So the runtime knows
// nothing of pieces: a run that fails or is cancelled keeps none of them, as with any other loop.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "converter/steps/options.h"
#include "optimizer/ir/graph.h"

namespace pith {

struct Pieces {
  /// Products run at nearly their full speed on this many rows.
  static constexpr int64_t usual_length = 256;

  /// The input that holds the tokens.
  size_t tokens;
  int64_t length;
};

/// Takes the optimized module, and the outputs that are to keep only their last position. Where
/// pieces cannot be proved to give the same, it warns, or throws a usage error if the options name
/// their length.
std::optional<Pieces> plan_pieces(const Module& module, const StepOptions& options,
                                  std::span<const size_t> by_token,
                                  std::vector<std::string>& warnings);

/// Takes a closed module whose outputs keep only the last position, and leaves it closed. No
/// rewrite may follow, since the types within the loop keep the symbols of the whole run.
void run_in_pieces(Module& module, const Pieces& pieces);

}  // namespace pith

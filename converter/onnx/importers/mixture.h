// A mixture of experts, said in plain primitives.
//
// A loop visits each expert that some token chose. It gathers those tokens, finds the expert's
// layers in a binary tree of branches, and adds their result to the tokens' sums in place. So an
// expert's weights are constants of ordinary `dense` nodes, which take every encoding and kernel,
// and a run touches only those that it needs. steps/mixtures.h recognizes this loop.
#pragma once

#include "optimizer/ir/formula.h"

namespace pith {

/// Each of these is [tokens, choices]. No token chooses an expert twice.
struct Routing {
  Formula experts;
  /// What the expert's result is multiplied by. At zero the expert does not see the token.
  Formula shares;
};

/// Emits one expert's layers, which keep the shape of `rows`, under the builder of `rows`.
using Expert = FunctionRef<Formula(int64_t index, const Formula& rows)>;

/// `tokens` and the result are float32 [tokens, width].
Formula mix_experts(const Formula& tokens, const Routing& routing, int64_t count, Expert expert);

}  // namespace pith

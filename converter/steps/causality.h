// Proves that a decoder gives the same, however its tokens are cut into runs.
//
// That holds if every tensor on the way to the outputs has, for each token, what a run of that
// token alone would compute after all those before it. So the proof goes back from the outputs,
// through the operators that treat each token by itself, through attention that hides the
// future, and through causal convolutions. It ends at the tokens, the caches, what no run changes,
// and what follows from positions.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "converter/steps/decoder.h"

namespace pith {

/// Returns a clause that names what stands in the way of the proof, if anything does. The caches
/// must share the symbol of their length. The outputs `by_token` are to be cut to their last
/// position, and any others that are no state must be those of the last token already.
std::optional<std::string> doubt_causality(const Module& module, const Decoder& decoder,
                                           std::span<const size_t> by_token);

}  // namespace pith

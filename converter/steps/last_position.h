// Computes a language model's outputs for its last token alone.
#pragma once

#include <vector>

#include "optimizer/ir/graph.h"

namespace pith {

/// The outputs [batch, tokens] and [batch, tokens, width], such as logits, that are no KV caches.
struct TokenOutputs {
  /// The input that holds the tokens.
  size_t tokens = 0;
  std::vector<size_t> outputs;
};

/// The list is empty where the model itself computes only the last token's.
std::optional<TokenOutputs> find_token_outputs(const Module& module);
/// Throws a usage error of --last-position instead of returning nothing.
TokenOutputs require_token_outputs(const Module& module);

/// Leaves those outputs with one entry along their tokens' axis, and drops the other entries as
/// early as nothing needs them.
void keep_last_position(Module& module, const TokenOutputs& found);

}  // namespace pith

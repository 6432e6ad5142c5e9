// Recognizes the loop that a mixture of experts is imported as (onnx/importers/mixture.h).
#pragma once

#include <optional>

#include "optimizer/ir/graph.h"

namespace pith {

/// Which trips the loop makes depends on all the tokens, but what it adds to a row does not.
/// Returns the values whose row i decides row i of the result, or nothing for any other node.
std::optional<Values> mixture_sources(const Node& loop);

}  // namespace pith

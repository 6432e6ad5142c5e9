// Folds an operator on weights into a recipe, which the writer applies piece by piece.
#pragma once

#include <optional>

#include "optimizer/ir/inference.h"

namespace pith {

/// The operands must be constants. Returns nothing if the result should or must be worked out now.
std::optional<Constant> fold_lazily(const Operation& operation, const Type& result);

}  // namespace pith

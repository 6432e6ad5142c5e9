// Folds an operator on weights into a recipe, which the writer applies piece by piece.
#pragma once

#include <optional>

#include "optimizer/ir/inference.h"

namespace pith {

/// Of constant operands. Nothing where the result is better worked out at once, or has to be.
std::optional<Constant> fold_lazily(const Operation& operation, const Type& result);

}  // namespace pith

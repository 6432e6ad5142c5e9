// The types that operators on sequences and optionals give.
#pragma once

#include "optimizer/ir/inference.h"

namespace pith {

/// The operator must have the trait `container`. Throws a `TypeError` for ill-suited operands.
Type infer_container_type(const Operation& operation);

}  // namespace pith

// The types that operators on sequences and optionals give.
#pragma once

#include "optimizer/ir/inference.h"

namespace pith {

/// For an operator with the trait `container`. Throws a `TypeError` for operands of the wrong kind.
Type infer_container_type(const Operation& operation);

}  // namespace pith

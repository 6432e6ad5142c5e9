// The value that `--set` gives an input.
#pragma once

#include <string_view>

#include "optimizer/ir/constant.h"
#include "optimizer/ir/type.h"

namespace pith {

/// `text` is one number for all elements, or a comma-separated list. Throws a usage error.
Constant value_override(std::string_view name, const Type& type, std::string_view text);

}  // namespace pith

// The symbols that a size is made of, and other sizes in their place.
#pragma once

#include <set>

#include "optimizer/ir/size_algebra.h"
#include "runtime_stub/base/function_ref.h"

namespace pith {

/// The key that stands for a symbolic size in sets and maps.
using SizeKey = const SizeExpression*;

std::set<SizeKey> symbols_in(Size size);

/// Puts what `value_of` returns in the place of each symbol.
Size substitute(Size size, FunctionRef<Size(Size symbol)> value_of);

}  // namespace pith

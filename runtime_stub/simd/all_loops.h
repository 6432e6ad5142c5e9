// Defines the loops of loops.def for the target that PITH_TARGET names.
#pragma once

#include <type_traits>

#include "runtime_stub/simd/operands.h"

namespace pith::runtime::PITH_TARGET {
#define PITH_LOOP(name, ...) std::type_identity_t<__VA_ARGS__> name;
#include "runtime_stub/simd/loops.def"
#undef PITH_LOOP
}  // namespace pith::runtime::PITH_TARGET

#include "runtime_stub/simd/integer_row.h"
#include "runtime_stub/simd/masses.h"
#include "runtime_stub/simd/products.h"
#include "runtime_stub/simd/quantization.h"
#include "runtime_stub/simd/rows.h"
#include "runtime_stub/simd/transpose.h"
#include "runtime_stub/simd/widen.h"
#include "runtime_stub/simd/windows.h"
#include "runtime_stub/simd/winograd.h"

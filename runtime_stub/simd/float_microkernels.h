// Defines the float32 microkernels for the target that PITH_TARGET names.
#pragma once

#include <type_traits>

#include "runtime_stub/simd/vectors.h"

namespace pith::runtime::PITH_TARGET {
#define PITH_MICROKERNEL(name, ...) std::type_identity_t<__VA_ARGS__> name;
#include "runtime_stub/simd/float_microkernels.def"
#undef PITH_MICROKERNEL
}  // namespace pith::runtime::PITH_TARGET

#include "runtime_stub/simd/cache_entries.h"
#include "runtime_stub/simd/element_microkernels.h"
#include "runtime_stub/simd/extremes.h"
#include "runtime_stub/simd/gemv.h"
#include "runtime_stub/simd/groups_of_four.h"
#include "runtime_stub/simd/integer_gemv.h"
#include "runtime_stub/simd/lines.h"
#include "runtime_stub/simd/precise_functions.h"
#include "runtime_stub/simd/quantization.h"
#include "runtime_stub/simd/rounding.h"
#include "runtime_stub/simd/rows.h"
#include "runtime_stub/simd/transpose.h"
#include "runtime_stub/simd/wide_gemm.h"
#include "runtime_stub/simd/widen.h"

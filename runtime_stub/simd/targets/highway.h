// What a target's source includes before it turns its instructions on: all that targets share.
//
// Each source in this folder names its target and instructions itself, and is empty for other
// processors. So the runtime builds with one set of flags, as SwiftPM and universal binaries need.
//
// A source for half floats defines PITH_HALVES_OF as the target whose float32 functions it may
// call, and PITH_HALF_ARITHMETIC if it also computes in them.
#pragma once

#ifdef HWY_BASELINE_TARGETS
#define HWY_COMPILE_ONLY_STATIC
#endif
#define HWY_DISABLE_PCLMUL_AES
// Its assertions would need its library.
#define HWY_IS_DEBUG_BUILD 0
#include <hwy/highway.h>

#include <cstdint>
#include <type_traits>

#include "runtime_stub/simd/integer_operands.h"

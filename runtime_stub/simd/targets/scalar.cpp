// The microkernels for any processor.
#define PITH_TARGET scalar
#define HWY_COMPILE_ONLY_SCALAR
#include "runtime_stub/simd/targets/highway.h"

// These need no further instructions.
#include "runtime_stub/simd/float_microkernels.h"
#include "runtime_stub/simd/integer_microkernels.h"

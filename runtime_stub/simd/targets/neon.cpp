// The microkernels for NEON.
#if defined(__aarch64__)
#define PITH_TARGET neon
#define HWY_BASELINE_TARGETS HWY_NEON_WITHOUT_AES
#include "runtime_stub/simd/targets/highway.h"

// Every such processor has these instructions.
#include "runtime_stub/simd/float_microkernels.h"
#include "runtime_stub/simd/integer_microkernels.h"
#endif

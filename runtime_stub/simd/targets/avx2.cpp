// The microkernels for AVX2.
#if defined(__x86_64__)
#define PITH_TARGET avx2
#define HWY_BASELINE_TARGETS HWY_AVX2
#include "runtime_stub/simd/targets/highway.h"

HWY_PUSH_ATTRIBUTES(HWY_TARGET_STR)
#include "runtime_stub/simd/float_microkernels.h"
#include "runtime_stub/simd/integer_microkernels.h"
HWY_POP_ATTRIBUTES
#endif

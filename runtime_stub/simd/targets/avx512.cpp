// The microkernels for AVX-512.
#if defined(__x86_64__)
#define PITH_TARGET avx512
#define HWY_BASELINE_TARGETS HWY_AVX3
#include "runtime_stub/simd/targets/highway.h"

HWY_PUSH_ATTRIBUTES(HWY_TARGET_STR)
#include "runtime_stub/simd/float_microkernels.h"
#include "runtime_stub/simd/integer_microkernels.h"
HWY_POP_ATTRIBUTES
#endif

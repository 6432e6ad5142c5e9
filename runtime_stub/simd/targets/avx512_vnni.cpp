// The dot products for AVX-512 with VNNI.
#if defined(__x86_64__)
#define PITH_TARGET avx512_vnni
#define PITH_DOT_PRODUCT
#define HWY_BASELINE_TARGETS HWY_AVX3
#include "runtime_stub/simd/targets/highway.h"

HWY_PUSH_ATTRIBUTES(HWY_TARGET_STR ",avx512vnni")
#include "runtime_stub/simd/dot_microkernels.h"
HWY_POP_ATTRIBUTES
#endif

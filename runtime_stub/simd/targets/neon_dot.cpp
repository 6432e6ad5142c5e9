// The dot products for NEON with `sdot`.
#if defined(__aarch64__)
#define PITH_TARGET neon_dot
#define PITH_DOT_PRODUCT
#define HWY_BASELINE_TARGETS HWY_NEON_WITHOUT_AES
#include "runtime_stub/simd/targets/highway.h"

#if HWY_COMPILER_CLANG || defined(__ARM_FEATURE_DOTPROD)
HWY_PUSH_ATTRIBUTES("+dotprod")
#else
HWY_PUSH_ATTRIBUTES("arch=armv8.2-a+dotprod")
#endif
#include "runtime_stub/simd/dot_microkernels.h"
HWY_POP_ATTRIBUTES
#endif

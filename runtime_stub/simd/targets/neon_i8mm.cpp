// The GEMMs of bytes for NEON with `smmla`.
#if defined(__aarch64__)
#define PITH_TARGET neon_i8mm
#define PITH_DOT_PRODUCT
#define PITH_MATRIX_PRODUCT
#define HWY_BASELINE_TARGETS HWY_NEON_WITHOUT_AES
#include "runtime_stub/simd/targets/highway.h"

#if HWY_COMPILER_CLANG || defined(__ARM_FEATURE_DOTPROD)
HWY_PUSH_ATTRIBUTES("+dotprod+i8mm")
#else
HWY_PUSH_ATTRIBUTES("arch=armv8.2-a+dotprod+i8mm")
#endif
#include "runtime_stub/simd/blockwise_gemm.h"
#include "runtime_stub/simd/int8_gemm.h"
HWY_POP_ATTRIBUTES
#endif

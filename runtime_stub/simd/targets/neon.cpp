// The kernels for NEON.
#if defined(__aarch64__)
#define PITH_TARGET neon
#define HWY_BASELINE_TARGETS HWY_NEON_WITHOUT_AES
#include "runtime_stub/simd/targets/highway.h"

// Every such processor has these instructions.
#include "runtime_stub/simd/all_loops.h"
#include "runtime_stub/simd/byte_tiles.h"
#endif

// Gathers the loops of the targets that this build has, and finds those that this processor runs.
#include <type_traits>

#include "runtime_stub/simd/int8_operands.h"
#include "runtime_stub/simd/microkernels.h"

#if defined(__aarch64__) && defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace pith::runtime {

// Each is defined by all_loops.h, as a source in targets/ compiles it.
// clang-format off
#define PITH_MICROKERNEL(name, ...)                                  \
  namespace scalar { std::type_identity_t<__VA_ARGS__> name; } \
  namespace avx2 { std::type_identity_t<__VA_ARGS__> name; }   \
  namespace avx512 { std::type_identity_t<__VA_ARGS__> name; } \
  namespace neon { std::type_identity_t<__VA_ARGS__> name; }
#include "runtime_stub/simd/float_microkernels.def"
#undef PITH_MICROKERNEL
// And these are byte_tiles.h.
namespace scalar { GemmInt8 gemm_int8; }
namespace avx2 { GemmInt8 gemm_int8; }
namespace vnni { GemmInt8 gemm_int8; }
namespace neon { GemmInt8 gemm_int8; }
namespace neon_dot { GemmInt8 gemm_int8; }
// clang-format on

namespace {

// Every aarch64 processor has NEON. There, only the converter and the tests use the scalar target.
#if defined(__aarch64__) && defined(PITH_FOR_APPS)
constexpr bool has_scalar = false;
#else
constexpr bool has_scalar = true;
#endif

#if defined(__aarch64__)
bool has_dot_product() {
#if defined(__APPLE__)
  int has = 0;
  size_t size = sizeof has;
  return sysctlbyname("hw.optional.arm.FEAT_DotProd", &has, &size, nullptr, 0) == 0 && has != 0;
#else
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#endif
}
#endif

}  // namespace

// In the order of `CpuFeatures`.
#if defined(__x86_64__)
#define PITH_VECTOR_LOOPS(name) avx2::name, avx512::name
#elif defined(__aarch64__)
#define PITH_VECTOR_LOOPS(name) nullptr, nullptr, neon::name, neon::name
#else
#define PITH_VECTOR_LOOPS(name)
#endif
#define PITH_MICROKERNEL(name, ...)                    \
  constinit const Microkernel<__VA_ARGS__> simd::name{ \
      {has_scalar ? scalar::name : nullptr, PITH_VECTOR_LOOPS(name)}};
#include "runtime_stub/simd/float_microkernels.def"

bool is_available(CpuFeatures cpu) {
#if defined(__x86_64__)
  if (cpu == CpuFeatures::avx2) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __builtin_cpu_supports("bmi2");
  }
  if (cpu == CpuFeatures::avx512) {
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl");
  }
#elif defined(__aarch64__)
  if (cpu == CpuFeatures::neon) return true;
  if (cpu == CpuFeatures::neon_dot) return has_dot_product();
#endif
  return has_scalar && cpu == CpuFeatures::scalar;
}

CpuFeatures detect_cpu_features() {
  for (const CpuFeatures cpu :
       {CpuFeatures::avx512, CpuFeatures::avx2, CpuFeatures::neon_dot, CpuFeatures::neon}) {
    if (is_available(cpu)) return cpu;
  }
  return CpuFeatures::scalar;
}

GemmInt8* byte_multiplier([[maybe_unused]] CpuFeatures cpu) {
#if defined(__x86_64__)
  if (cpu == CpuFeatures::avx512 && __builtin_cpu_supports("avx512vnni")) return vnni::gemm_int8;
  if (cpu == CpuFeatures::avx512 || cpu == CpuFeatures::avx2) return avx2::gemm_int8;
#elif defined(__aarch64__)
  if (cpu == CpuFeatures::neon_dot) return neon_dot::gemm_int8;
  if (cpu == CpuFeatures::neon) return neon::gemm_int8;
#endif
  if constexpr (has_scalar) return scalar::gemm_int8;
  return nullptr;
}

}  // namespace pith::runtime

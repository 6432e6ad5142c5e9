// Gathers the loops of the targets that this build has, and finds those that this processor runs.
#include "runtime_stub/simd/simd.h"

#include <type_traits>

#include "runtime_stub/simd/byte_products.h"

#if defined(__aarch64__) && defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace pith::runtime {

// Each is defined by all_loops.h, as a source in targets/ compiles it.
// clang-format off
#define PITH_LOOP(name, ...)                                  \
  namespace scalar { std::type_identity_t<__VA_ARGS__> name; } \
  namespace avx2 { std::type_identity_t<__VA_ARGS__> name; }   \
  namespace avx512 { std::type_identity_t<__VA_ARGS__> name; } \
  namespace neon { std::type_identity_t<__VA_ARGS__> name; }
#include "runtime_stub/simd/loops.def"
#undef PITH_LOOP
// And these are byte_tiles.h.
namespace scalar { MultiplyBytes multiply_bytes; }
namespace avx2 { MultiplyBytes multiply_bytes; }
namespace vnni { MultiplyBytes multiply_bytes; }
namespace neon { MultiplyBytes multiply_bytes; }
namespace neon_dot { MultiplyBytes multiply_bytes; }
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

// In the order of `Target`.
#if defined(__x86_64__)
#define PITH_VECTOR_LOOPS(name) avx2::name, avx512::name
#elif defined(__aarch64__)
#define PITH_VECTOR_LOOPS(name) nullptr, nullptr, neon::name, neon::name
#else
#define PITH_VECTOR_LOOPS(name)
#endif
#define PITH_LOOP(name, ...)                    \
  constinit const Loop<__VA_ARGS__> simd::name{ \
      {has_scalar ? scalar::name : nullptr, PITH_VECTOR_LOOPS(name)}};
#include "runtime_stub/simd/loops.def"

bool is_available(Target target) {
#if defined(__x86_64__)
  if (target == Target::avx2) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __builtin_cpu_supports("bmi2");
  }
  if (target == Target::avx512) {
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl");
  }
#elif defined(__aarch64__)
  if (target == Target::neon) return true;
  if (target == Target::neon_dot) return has_dot_product();
#endif
  return has_scalar && target == Target::scalar;
}

Target best_target() {
  for (const Target target : {Target::avx512, Target::avx2, Target::neon_dot, Target::neon}) {
    if (is_available(target)) return target;
  }
  return Target::scalar;
}

MultiplyBytes* byte_multiplier([[maybe_unused]] Target target) {
#if defined(__x86_64__)
  if (target == Target::avx512 && __builtin_cpu_supports("avx512vnni")) return vnni::multiply_bytes;
  if (target == Target::avx512 || target == Target::avx2) return avx2::multiply_bytes;
#elif defined(__aarch64__)
  if (target == Target::neon_dot) return neon_dot::multiply_bytes;
  if (target == Target::neon) return neon::multiply_bytes;
#endif
  if constexpr (has_scalar) return scalar::multiply_bytes;
  return nullptr;
}

}  // namespace pith::runtime

// Finds the table of a target that this build has and this processor runs.
#include "runtime_stub/simd/simd.h"

#include <cassert>

#include "runtime_stub/simd/byte_products.h"
#include "schema/attributes.h"

#if defined(__aarch64__) && defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace pith::runtime {

// Each is table.h, as a source in targets/ compiles it.
// clang-format off
namespace scalar { extern const Simd table; }
namespace avx2 { extern const Simd table; }
namespace avx512 { extern const Simd table; }
namespace neon { extern const Simd table; }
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

const Simd* find_table(Target target) {
#if defined(__x86_64__)
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                        __builtin_cpu_supports("bmi2");
  const bool has_avx512 = __builtin_cpu_supports("avx512bw") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  if (target == Target::avx2 && has_avx2) return &avx2::table;
  if (target == Target::avx512 && has_avx512) return &avx512::table;
#elif defined(__aarch64__)
  static const bool has_dot = has_dot_product();
  if (target == Target::neon || (target == Target::neon_dot && has_dot)) return &neon::table;
#endif
  if constexpr (has_scalar) return target == Target::scalar ? &scalar::table : nullptr;
  return nullptr;
}

}  // namespace

bool is_available(Target target) { return find_table(target) != nullptr; }

Target best_target() {
  for (const Target target : {Target::avx512, Target::avx2, Target::neon_dot, Target::neon}) {
    if (is_available(target)) return target;
  }
  return Target::scalar;
}

const Simd& simd(Target target) {
  assert(is_available(target));
  return *find_table(target);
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

ActivationParameters read_activation(const Attributes& attributes) {
  return {attributes.choice<Activation>("activation"), attributes.real("alpha"),
          attributes.real("beta")};
}

}  // namespace pith::runtime

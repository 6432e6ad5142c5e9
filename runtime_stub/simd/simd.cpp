// Finds the table of a target that this build has and this processor runs.
#include "runtime_stub/simd/simd.h"

#include <cassert>

#include "schema/attributes.h"

namespace pith::runtime {

// Each is table.cpp, compiled with that target's flags.
// clang-format off
namespace scalar { extern const Simd table; }
namespace avx2 { extern const Simd table; }
namespace avx512 { extern const Simd table; }
namespace neon { extern const Simd table; }
// clang-format on

namespace {

const Simd* find_table(Target target) {
#if defined(__x86_64__)
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                        __builtin_cpu_supports("bmi2");
  const bool has_avx512 = __builtin_cpu_supports("avx512bw") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  if (target == Target::avx2 && has_avx2) return &avx2::table;
  if (target == Target::avx512 && has_avx512) return &avx512::table;
#elif defined(__aarch64__)
  if (target == Target::neon) return &neon::table;
#endif
  return target == Target::scalar ? &scalar::table : nullptr;
}

}  // namespace

bool is_available(Target target) { return find_table(target) != nullptr; }

Target best_target() {
  for (const Target target : {Target::avx512, Target::avx2, Target::neon}) {
    if (is_available(target)) return target;
  }
  return Target::scalar;
}

const Simd& simd(Target target) {
  assert(is_available(target));
  return *find_table(target);
}

ActivationParameters read_activation(const Attributes& attributes) {
  return {attributes.choice<Activation>("activation"), attributes.real("alpha"),
          attributes.real("beta")};
}

}  // namespace pith::runtime

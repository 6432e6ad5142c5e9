// Maps CPU features to microkernels.
//
// Each feature has a namespace here, with its test and the microkernels that its source in targets/
// defines. One that improves only a few declares those, and takes the rest from `absent`. Where a
// processor has several versions of a microkernel, that of the later feature runs.
#include <initializer_list>
#include <type_traits>

#include "runtime_stub/simd/microkernels.h"

#if defined(__aarch64__) && defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace pith::runtime {

namespace absent {
#define PITH_MICROKERNEL(name, ...) [[maybe_unused]] constexpr std::nullptr_t name = nullptr;
#include "runtime_stub/simd/microkernels.def"
#undef PITH_MICROKERNEL
}  // namespace absent

#define PITH_MICROKERNEL(name, ...) std::type_identity_t<__VA_ARGS__> name;
// NOLINTBEGIN(readability-duplicate-include)

namespace scalar {
#if defined(__aarch64__) && defined(PITH_FOR_APPS)
// Every aarch64 processor has NEON. There, only the converter and the tests use these.
using namespace absent;
#else
#include "runtime_stub/simd/microkernels.def"
#endif
}  // namespace scalar

#if defined(__x86_64__)
#define PITH_FEATURES(name) avx2::name, avx512::name, avx512_vnni::name

namespace avx2 {
static bool is_present() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("bmi2");
}
#include "runtime_stub/simd/microkernels.def"
}  // namespace avx2

namespace avx512 {
static bool is_present() {
  return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vl");
}
using namespace absent;
#include "runtime_stub/simd/float_microkernels.def"
}  // namespace avx512

namespace avx512_vnni {
static bool is_present() { return avx512::is_present() && __builtin_cpu_supports("avx512vnni"); }
using namespace absent;
void gemm_int8(const Int8Gemm& product);
}  // namespace avx512_vnni

#elif defined(__aarch64__)
#define PITH_FEATURES(name) neon::name, neon_dot::name

/// Takes a feature's name on Apple's systems, and its word and bit in Linux's auxiliary vector.
#if defined(__APPLE__)
static bool has_feature(const char* name) {
  int has = 0;
  size_t size = sizeof has;
  return sysctlbyname(name, &has, &size, nullptr, 0) == 0 && has != 0;
}
#define PITH_HAS(name, word, bit) has_feature("hw.optional.arm." name)
#else
#define PITH_HAS(name, word, bit) ((getauxval(word) & (bit)) != 0)
#endif

namespace neon {
static bool is_present() { return true; }
#include "runtime_stub/simd/microkernels.def"
}  // namespace neon

namespace neon_dot {
static bool is_present() { return PITH_HAS("FEAT_DotProd", AT_HWCAP, HWCAP_ASIMDDP); }
using namespace absent;
void gemm_int8(const Int8Gemm& product);
}  // namespace neon_dot

#else
#define PITH_FEATURES(name)
#endif

#undef PITH_MICROKERNEL

namespace {

/// Turns a microkernel's versions, of which some are `absent`, into its table.
template <class Function>
struct Versions {
  template <class... Specialized>
  constexpr Versions(Function* scalar, Specialized... others) : table{{}, {scalar, others...}} {
    [[maybe_unused]] int feature = 0;
    ((table.specialized.bits |= (std::is_null_pointer_v<Specialized> ? 0 : 1) << feature++), ...);
  }

  Microkernel<Function> table;
};

}  // namespace

#define PITH_MICROKERNEL(name, ...)                     \
  constinit const Microkernel<__VA_ARGS__> simd::name = \
      Versions<__VA_ARGS__>{scalar::name, PITH_FEATURES(name)}.table;
#include "runtime_stub/simd/microkernels.def"
// NOLINTEND(readability-duplicate-include)

CpuFeatures detect_cpu_features() {
  CpuFeatures cpu;
  int feature = 0;
  for (const auto is_present : std::initializer_list<bool (*)()>{PITH_FEATURES(is_present)}) {
    cpu.bits |= (is_present() ? 1 : 0) << feature++;
  }
  return cpu;
}

}  // namespace pith::runtime

// Maps CPU features to microkernels.
//
// Each feature has a namespace here, with its test and the microkernels that its source in targets/
// defines. One that improves only a few declares those, and takes the rest from `absent`. Where a
// processor has several versions of a microkernel, that of the later feature runs. Those on half
// floats are in a nested namespace, `half`, and have a source of their own.
#include <initializer_list>
#include <type_traits>

#include "runtime_stub/simd/microkernels.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace pith::runtime {

// NOLINTBEGIN(readability-duplicate-include)
namespace absent {
#define PITH_MICROKERNEL(name, ...) [[maybe_unused]] constexpr std::nullptr_t name = nullptr;
#include "runtime_stub/simd/microkernels.def"
#undef PITH_MICROKERNEL
}  // namespace absent

#define PITH_MICROKERNEL(name, ...) std::type_identity_t<__VA_ARGS__> name;
using T = float;

namespace scalar {
#if defined(__aarch64__) && defined(PITH_FOR_APPS)
// Every aarch64 processor has NEON. There, only the converter and the tests use these.
using namespace absent;
namespace half = absent;
#else
#include "runtime_stub/simd/microkernels.def"
namespace half {
using T = Half;
#include "runtime_stub/simd/element_microkernels.def"
}  // namespace half
#endif
}  // namespace scalar

#if defined(__x86_64__)
#define PITH_FEATURES(name) \
  avx2::name, avx2_vnni::name, avx512::name, avx512_vnni::name, avx2_fp16::name
constexpr uint32_t half_arithmetic = 1 << 4;

namespace avx2 {
static bool is_present() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("bmi2");
}
#include "runtime_stub/simd/microkernels.def"
namespace half {
using T = Half;
#include "runtime_stub/simd/element_microkernels.def"
}  // namespace half
}  // namespace avx2

namespace avx2_vnni {
static bool is_present() {
  unsigned features = 0;
  unsigned other = 0;
  __get_cpuid_count(7, 1, &features, &other, &other, &other);
  return avx2::is_present() && (features & bit_AVXVNNI) != 0;
}
using namespace absent;
namespace half = absent;
#include "runtime_stub/simd/dot_microkernels.def"
}  // namespace avx2_vnni

namespace avx512 {
static bool is_present() {
  return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vl");
}
#include "runtime_stub/simd/microkernels.def"
namespace half {
using T = Half;
#include "runtime_stub/simd/element_microkernels.def"
}  // namespace half
}  // namespace avx512

namespace avx512_vnni {
static bool is_present() { return avx512::is_present() && __builtin_cpu_supports("avx512vnni"); }
using namespace absent;
namespace half = absent;
#include "runtime_stub/simd/dot_microkernels.def"
}  // namespace avx512_vnni

/// It emulates the arithmetic of `neon_fp16`, and runs only when it is asked for.
namespace avx2_fp16 {
static bool is_present() { return false; }
using namespace absent;
namespace half {
using namespace absent;
#ifndef PITH_FOR_APPS
using T = Half;
#include "runtime_stub/simd/narrow_microkernels.def"
#endif
}  // namespace half
}  // namespace avx2_fp16

static bool can_do_half_arithmetic() { return avx2::is_present(); }

#elif defined(__aarch64__)
#define PITH_FEATURES(name) neon::name, neon_dot::name, neon_fp16::name, neon_i8mm::name
constexpr uint32_t half_arithmetic = 1 << 2;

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
namespace half {
using T = Half;
#include "runtime_stub/simd/element_microkernels.def"
}  // namespace half
}  // namespace neon

namespace neon_dot {
static bool is_present() { return PITH_HAS("FEAT_DotProd", AT_HWCAP, HWCAP_ASIMDDP); }
using namespace absent;
namespace half = absent;
#include "runtime_stub/simd/dot_microkernels.def"
}  // namespace neon_dot

namespace neon_fp16 {
static bool is_present() { return PITH_HAS("FEAT_FP16", AT_HWCAP, HWCAP_ASIMDHP); }
using namespace absent;
namespace half {
using namespace absent;
using T = Half;
#include "runtime_stub/simd/narrow_microkernels.def"
}  // namespace half
}  // namespace neon_fp16

namespace neon_i8mm {
static bool is_present() {
  return neon_dot::is_present() && PITH_HAS("FEAT_I8MM", AT_HWCAP2, HWCAP2_I8MM);
}
using namespace absent;
namespace half = absent;
void gemm_int8(const Int8Gemm& product);
void gemm_blockwise(const BlockwiseProduct& product);
}  // namespace neon_i8mm

static bool can_do_half_arithmetic() { return neon_fp16::is_present(); }

#else
#define PITH_FEATURES(name)
constexpr uint32_t half_arithmetic = 0;
static bool can_do_half_arithmetic() { return false; }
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

#define PITH_VERSIONS(name, ...) Versions<__VA_ARGS__>{scalar::name, PITH_FEATURES(name)}.table

namespace simd {
#define PITH_MICROKERNEL(name, ...) \
  constinit const Microkernel<__VA_ARGS__> name = PITH_VERSIONS(name, __VA_ARGS__);
#include "runtime_stub/simd/microkernels.def"
#undef PITH_MICROKERNEL

namespace half {
#define PITH_MICROKERNEL(name, ...) \
  constinit const Microkernel<__VA_ARGS__> name = PITH_VERSIONS(half::name, __VA_ARGS__);
#include "runtime_stub/simd/element_microkernels.def"
}  // namespace half
}  // namespace simd
// NOLINTEND(readability-duplicate-include)

CpuFeatures detect_cpu_features() {
  CpuFeatures cpu;
  int feature = 0;
  for (const auto is_present : std::initializer_list<bool (*)()>{PITH_FEATURES(is_present)}) {
    cpu.bits |= (is_present() ? 1 : 0) << feature++;
  }
  return cpu;
}

CpuFeatures with_half_arithmetic(CpuFeatures cpu) {
  return {cpu.bits | (can_do_half_arithmetic() ? half_arithmetic : 0)};
}

CpuFeatures without_half_arithmetic(CpuFeatures cpu) { return {cpu.bits & ~half_arithmetic}; }

}  // namespace pith::runtime

// The instruction sets that the hot kernels are compiled for.
#pragma once

#include <cstddef>
#include <cstdint>

namespace pith::runtime {

/// `scalar` gives the same bits on every processor, so the converter folds constants with it.
enum class CpuFeatures : uint8_t { scalar, avx2, avx512, neon, neon_dot };
inline constexpr size_t target_count = 5;

/// Whether this build has the target's kernels, and this processor runs them.
bool is_available(CpuFeatures cpu);

CpuFeatures detect_cpu_features();

}  // namespace pith::runtime

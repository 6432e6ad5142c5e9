// The instruction-set extensions that microkernels may use.
#pragma once

#include <cstdint>

namespace pith::runtime {

/// A set of the features that dispatch.cpp lists for this architecture, a bit for each. The empty
/// set selects the scalar microkernels, which give the same bits on every processor, so the
/// converter folds constants with it.
struct CpuFeatures {
  static constexpr int most = 8;

  bool is_scalar() const { return bits == 0; }
  bool operator==(const CpuFeatures&) const = default;

  uint32_t bits = 0;
};

/// Returns those that this processor has.
CpuFeatures detect_cpu_features();

}  // namespace pith::runtime

// How freely a model's arithmetic may be changed, by the optimizer's rules and by the kernels.
#pragma once

#include <cstdint>

namespace pith {

/// Files hold the numbers.
enum class Math : uint8_t {
  /// Rules change no result, and a kernel sums only the terms of its operator's definition.
  exact,
  /// Rounding and the sign of a zero may change.
  safe,
  /// So may NaN, Inf, overflow and subnormals.
  fast,
};

}  // namespace pith

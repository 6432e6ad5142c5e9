// Turns elements of any type into keys that compare as they do, so that searching is written once.
#pragma once

#include <cstdint>

#include "runtime_stub/base/tensor.h"

namespace pith::runtime {

/// Lies above the key of every other real. Both zeros have one key.
inline constexpr uint64_t nan_key = UINT64_MAX;

/// Writes the keys of `count` elements from `first` on.
void order_keys(const Tensor& tensor, int64_t first, int64_t count, uint64_t* keys);

}  // namespace pith::runtime

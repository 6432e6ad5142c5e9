// How a KV cache keeps a key or a value of one head in 8 bits.
//
//   | `width` integers from -127 to 127 | their scale, as a float32 |
//
// The integers times the scale are the entry after a rotation, which spreads its few large channels
// over all of them. With n the largest power of two that divides the width, that multiplies each n
// channels by Sylvester's Hadamard matrix over sqrt(n). It keeps dot products, and undoes itself.
#pragma once

#include <cstdint>

namespace pith::cache_entry {

inline constexpr int64_t scale_bytes = sizeof(float);
inline constexpr int64_t most_width = 1024;

}  // namespace pith::cache_entry

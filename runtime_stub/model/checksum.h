// The checksum at the end of a file, and of a saved state.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace pith::runtime {

/// Returns XXH64 with seed 0. It is spelled out here so that the runtime needs no library for it.
uint64_t checksum(std::span<const std::byte> bytes);

/// Returns the last 8 bytes, as a number.
uint64_t checksum_at_end(std::span<const std::byte> bytes);

}  // namespace pith::runtime

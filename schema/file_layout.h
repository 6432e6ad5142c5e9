// The numbers that the writer and the loader of a .pith file agree on, beyond those in pith.fbs.
#pragma once

#include <cstddef>
#include <cstdint>

namespace pith::format {

/// The newest that this build reads. A file states the oldest that has all that it uses.
inline constexpr uint32_t version = 2;

inline constexpr uint64_t weight_alignment = 64;
inline constexpr size_t checksum_bytes = 8;

constexpr uint64_t aligned(uint64_t offset) {
  return (offset + weight_alignment - 1) / weight_alignment * weight_alignment;
}

inline constexpr int32_t absent_operand = -1;

/// Turns a constant's index into a reference to it, and back.
constexpr int32_t constant_reference(int32_t index) { return -2 - index; }

}  // namespace pith::format

// Lays out buffers of known lifetimes in one stretch of memory, in linear time.
//
// No layout is smaller than the most bytes that are alive at once, so that is the arena's first
// size. Each buffer then goes into the tightest gap, against the neighbour that lives longer, which
// keeps free space in one piece: a chain of layers alternates between the arena's two ends.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime_stub/base/inline_vector.h"

namespace pith::runtime {

/// Keeps its working lists, so that laying out again allocates nothing.
class ArenaLayout {
 public:
  struct Buffer {
    uint64_t bytes = 0;
    /// The first and the last step at which it is alive.
    uint32_t birth = 0;
    uint32_t death = 0;
    uint64_t offset = 0;
  };

  /// Sets the offsets, to multiples of 64, of buffers in order of birth. Returns the arena's size.
  uint64_t arrange(std::span<Buffer> buffers);

 private:
  struct Occupied {
    uint64_t begin;
    uint64_t end;
    uint32_t death;
  };

  /// Bounds the time that one buffer takes. Beyond it, neighbours count as one.
  static constexpr size_t most_tracked = 64;

  uint64_t peak_bytes(std::span<const Buffer> buffers);
  void place(Buffer& buffer);
  void merge_closest_neighbours();

  uint64_t size_ = 0;
  /// These are in order of address.
  InlineVector<Occupied, most_tracked> occupied_;
  std::vector<uint64_t> dying_bytes_;
};

}  // namespace pith::runtime

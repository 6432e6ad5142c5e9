// Fetches what a GEMM will read next into the cache, a little with each step of its tiles.
#pragma once

#include "runtime_stub/simd/vectors.h"

namespace pith::runtime::PITH_TARGET {

inline constexpr int64_t cache_line = 64;

/// Shares out the fetching of what is upcoming. Where that is in several places, each tile takes
/// the next piece of the next one.
class Fetcher {
 public:
  /// What a tile fetches, and how far that moves with each step.
  struct Piece {
    HWY_INLINE void step() { prefetch(address += stride); }

    uintptr_t address;
    int64_t stride;
  };

  /// Each of the tiles takes so many steps.
  Fetcher(const Upcoming& upcoming, int64_t steps, int64_t tiles) : upcoming_(upcoming) {
    if (upcoming_.panels == 0) {
      piece.address = reinterpret_cast<uintptr_t>(this);
      return;
    }
    if (upcoming_.bytes == upcoming_.panel_step) {
      upcoming_ = {upcoming_.address, 1, 0, upcoming_.panels * upcoming_.bytes};
    }
    const int64_t all = larger(tiles / upcoming_.panels * steps, larger(steps, 1));
    stride_ = smaller((upcoming_.bytes + all - 1) / all, cache_line);
    length_ = stride_ * steps;
    piece = {upcoming_.address, stride_};
  }

  /// Otherwise a tile goes on where the last one has left off.
  bool jumps() const { return upcoming_.panels > 1; }

  HWY_NOINLINE Piece next() {
    const bool done = offset_ >= upcoming_.bytes;
    const auto offset = static_cast<uintptr_t>(panel_ * upcoming_.panel_step + offset_);
    const Piece own{upcoming_.address + (done ? 0 : offset), done ? 0 : stride_};
    const bool wraps = panel_ + 1 == upcoming_.panels;
    panel_ = wraps ? 0 : panel_ + 1;
    offset_ += wraps ? length_ : 0;
    return own;
  }

  Piece piece = {};

 private:
  Upcoming upcoming_;
  int64_t stride_ = 0;
  int64_t length_ = 0;
  int64_t panel_ = 0;
  int64_t offset_ = 0;
};

}  // namespace pith::runtime::PITH_TARGET

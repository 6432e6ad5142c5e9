#include "runtime_stub/session/arena_layout.h"

#include <algorithm>

namespace pith::runtime {
namespace {

uint64_t padded(uint64_t bytes) { return (bytes + 63) / 64 * 64; }

}  // namespace

uint64_t ArenaLayout::arrange(std::span<Buffer> buffers) {
  size_ = peak_bytes(buffers);
  occupied_.resize(0);
  for (Buffer& buffer : buffers) {
    buffer.offset = 0;
    if (buffer.bytes == 0) continue;
    const auto is_dead = [&](const Occupied& range) { return range.death < buffer.birth; };
    occupied_.resize(occupied_.size() - std::ranges::remove_if(occupied_, is_dead).size());
    if (occupied_.size() == most_tracked) merge_closest_neighbours();
    place(buffer);
  }
  return size_;
}

uint64_t ArenaLayout::peak_bytes(std::span<const Buffer> buffers) {
  if (buffers.empty()) return 0;
  const uint32_t first = buffers.front().birth;
  const uint32_t last = buffers.back().birth;
  dying_bytes_.assign(last - first + 1, 0);
  uint64_t alive = 0;
  uint64_t peak = 0;
  uint32_t step = first;
  for (const Buffer& buffer : buffers) {
    for (; step < buffer.birth; ++step) alive -= dying_bytes_[step - first];
    alive += padded(buffer.bytes);
    dying_bytes_[std::min(buffer.death, last) - first] += padded(buffer.bytes);
    peak = std::max(peak, alive);
  }
  return peak;
}

void ArenaLayout::place(Buffer& buffer) {
  const uint64_t bytes = padded(buffer.bytes);
  const auto below = [&](size_t gap) {
    return gap > 0 ? occupied_[gap - 1] : Occupied{0, 0, UINT32_MAX};
  };
  const auto above = [&](size_t gap) {
    return gap < occupied_.size() ? occupied_[gap] : Occupied{size_, size_, UINT32_MAX};
  };

  size_t best = occupied_.size();
  uint64_t best_room = UINT64_MAX;
  for (size_t gap = 0; gap <= occupied_.size(); ++gap) {
    const uint64_t room = above(gap).begin - below(gap).end;
    if (room >= bytes && room < best_room) {
      best = gap;
      best_room = room;
    }
  }
  size_ = std::max(size_, below(best).end + bytes);
  const bool low = below(best).death >= above(best).death;
  buffer.offset = low ? below(best).end : above(best).begin - bytes;
  occupied_.insert(best, {buffer.offset, buffer.offset + bytes, buffer.death});
}

void ArenaLayout::merge_closest_neighbours() {
  const auto span_at = [&](size_t i) { return occupied_[i + 1].end - occupied_[i].begin; };
  size_t best = 0;
  for (size_t i = 1; i + 1 < occupied_.size(); ++i) {
    if (span_at(i) < span_at(best)) best = i;
  }
  occupied_[best].end = occupied_[best + 1].end;
  occupied_[best].death = std::max(occupied_[best].death, occupied_[best + 1].death);
  occupied_.erase(best + 1);
}

}  // namespace pith::runtime

// A session's memory: counted buffers, a pool that recycles them, and the cap on them all.
//
// Requests are rounded up to size classes, two for each doubling. Within a run, a released buffer
// serves only its own class again, so equal runs ask for equal series of further buffers. Those
// come from what earlier runs left over, the smallest that fits first, which finds a buffer for
// every request whenever that is possible. If none fits, a new buffer takes the place of a smaller
// one. So a run that needs no more than an earlier one allocates nothing, and growing inputs leave
// no trail of outgrown buffers.
//
// Under a cap, a buffer never serves a smaller class and nothing is given room to grow, so that
// what a run needs does not depend on the runs before it.
#pragma once

#include <pith/pith.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "runtime_stub/base/status.h"

namespace pith::runtime {

class Memory;

/// A counted reference to 64-byte aligned bytes, for use on one thread. It may be empty.
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer& other) : header_(other.header_) {
    if (header_ != nullptr) ++header_->references;
  }
  Buffer(Buffer&& other) noexcept : header_(std::exchange(other.header_, nullptr)) {}
  Buffer& operator=(Buffer other) noexcept {
    std::swap(header_, other.header_);
    return *this;
  }
  ~Buffer() { reset(); }

  void reset() {
    if (header_ != nullptr && --header_->references == 0) recycle();
    header_ = nullptr;
  }

  explicit operator bool() const { return header_ != nullptr; }
  bool operator==(const Buffer&) const = default;
  bool is_unique() const { return header_ != nullptr && header_->references == 1; }
  std::byte* data() const { return header_ != nullptr ? header_->bytes : nullptr; }
  /// Returns how many bytes have been claimed.
  size_t size() const { return header_ != nullptr ? header_->claimed : 0; }
  bool contains(const void* address) const {
    return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(data()) < size();
  }
  /// Claims another amount, if there is room.
  bool claim(size_t bytes) const;
  /// Has it freed instead of pooled, once nothing refers to it.
  void retire() const;

 private:
  friend Memory;

  struct alignas(64) Header {
    Memory* owner;
    /// They follow the header, or in a `Memory` that only counts, may be left out.
    std::byte* bytes;
    size_t capacity;
    size_t claimed;
    size_t references;
    /// The size class that it serves for now, or `Memory::unpooled`.
    size_t size_class;
    Header* next_idle;
  };

  void recycle();

  Header* header_ = nullptr;
};

/// Must outlive its buffers.
class Memory {
 public:
  /// Selects a memory for forecasts, whose pooled buffers have bytes only up to this size.
  struct Counting {
    static constexpr size_t most_bytes = 4096;
  };

  /// Takes the cap and the allocator.
  explicit Memory(const pith_session_options& options = {});
  explicit Memory(Counting) : Memory(pith_session_options{.memory_cap = uncapped - 1}) {
    only_counts_ = true;
  }
  Memory(const Memory&) = delete;
  ~Memory() { trim(); }

  /// Replaces `buffer` with one from the pool. One that `outlasts_run`, as a cache's does, is never
  /// of a larger class.
  Status acquire(uint64_t bytes, Buffer& buffer, bool outlasts_run = false);
  /// Makes `buffer` at least this large, without keeping its contents. It is never pooled.
  Status reserve(uint64_t bytes, Buffer& buffer) {
    return bytes <= buffer.size() ? Status() : replace(bytes, buffer);
  }

  void begin_run();
  /// Frees the buffers that nothing refers to.
  void trim();
  size_t bytes_held() const { return held_; }
  bool is_capped() const { return cap_ != uncapped; }
  /// Returns the most bytes of pooled buffers that were in use at once, since the last call.
  uint64_t take_peak() { return std::exchange(peak_in_use_, in_use_); }

 private:
  friend Buffer;
  using Header = Buffer::Header;

  static constexpr size_t uncapped = PTRDIFF_MAX;
  static constexpr size_t class_count = 72;
  static constexpr size_t unpooled = class_count;
  using IdleLists = std::array<Header*, class_count>;

  static void push(Header*& list, Header* header);
  static Header* pop(Header*& list);

  Status replace(uint64_t bytes, Buffer& buffer);
  Status find_spare(size_t size_class, bool only_own_class, Header*& header);
  Status allocate(uint64_t capacity, bool has_bytes, Header*& header);
  void free(Header* header);

  size_t cap_;
  pith_allocate allocate_;
  pith_release release_;
  void* user_data_;
  bool only_counts_ = false;
  size_t held_ = 0;
  uint64_t in_use_ = 0;
  uint64_t peak_in_use_ = 0;
  /// Those released in this run, by the class that they served.
  IdleLists released_ = {};
  /// Those not yet used in this run, by the class of their capacity.
  IdleLists spare_ = {};
};

}  // namespace pith::runtime

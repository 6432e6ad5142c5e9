// A session's memory: counted buffers, a pool that recycles them, and the cap on them all.
//
// Requests are rounded up to size classes, two for each doubling. Within a run, a released buffer
// serves only its own class again, so equal runs ask for equal series of further buffers. Those
// come from what earlier runs left over, the smallest that fits first, which finds a buffer for
// every request whenever that is possible. If none fits, a new buffer takes the place of a smaller
// one. So a run that needs no more than an earlier one allocates nothing, and growing inputs leave
// no trail of outgrown buffers.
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
  bool is_unique() const { return header_ != nullptr && header_->references == 1; }
  std::byte* data() const { return header_ != nullptr ? bytes_of(header_) : nullptr; }
  /// Returns how many bytes have been claimed.
  size_t size() const { return header_ != nullptr ? header_->claimed : 0; }
  bool contains(const void* address) const {
    return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(data()) < size();
  }
  /// Claims another amount, if there is room.
  bool claim(size_t bytes) const;

 private:
  friend Memory;

  struct alignas(64) Header {
    Memory* owner;
    size_t capacity;
    size_t claimed;
    size_t references;
    /// The size class that it serves for now, or `Memory::unpooled`.
    size_t size_class;
    Header* next_idle;
  };

  static std::byte* bytes_of(Header* header) { return reinterpret_cast<std::byte*>(header + 1); }
  void recycle();

  Header* header_ = nullptr;
};

/// Must outlive its buffers.
class Memory {
 public:
  /// Takes the cap and the allocator.
  explicit Memory(const pith_session_options& options = {});
  Memory(const Memory&) = delete;
  ~Memory() { trim(); }

  /// Replaces `buffer` with one from the pool.
  Status acquire(uint64_t bytes, Buffer& buffer);
  /// Makes `buffer` at least this large, without keeping its contents. It is never pooled.
  Status reserve(uint64_t bytes, Buffer& buffer) {
    return bytes <= buffer.size() ? Status() : replace(bytes, buffer);
  }

  void begin_run();
  /// Frees the buffers that nothing refers to.
  void trim();
  size_t bytes_held() const { return held_; }

 private:
  friend Buffer;
  using Header = Buffer::Header;

  static constexpr size_t class_count = 72;
  static constexpr size_t unpooled = class_count;
  using IdleLists = std::array<Header*, class_count>;

  static void push(Header*& list, Header* header);
  static Header* pop(Header*& list);

  Status replace(uint64_t bytes, Buffer& buffer);
  Status find_spare(size_t size_class, Header*& header);
  Status allocate(uint64_t capacity, Header*& header);
  void free(Header* header);

  size_t cap_;
  pith_allocate allocate_;
  pith_release release_;
  void* user_data_;
  size_t held_ = 0;
  /// Those released in this run, by the class that they served.
  IdleLists released_ = {};
  /// Those not yet used in this run, by the class of their capacity.
  IdleLists spare_ = {};
};

}  // namespace pith::runtime

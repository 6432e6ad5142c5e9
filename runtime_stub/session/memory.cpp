#include "runtime_stub/session/memory.h"

#include <algorithm>
#include <bit>
#include <cinttypes>
#include <new>

#include "runtime_stub/system/files.h"

namespace pith::runtime {
namespace {

constexpr std::align_val_t alignment{64};

/// 64, 96, 128, 192, 256, ...
constexpr uint64_t class_bytes(size_t size_class) {
  return uint64_t{size_class % 2 == 0 ? 64U : 96U} << size_class / 2;
}

constexpr size_t class_of(uint64_t bytes) {
  if (bytes <= class_bytes(0)) return 0;
  const auto power = 2 * static_cast<size_t>(std::bit_width(bytes - 1) - 6);
  return bytes <= class_bytes(power - 1) ? power - 1 : power;
}

void* allocate_from_system(void*, size_t bytes) {
  return operator new(bytes, alignment, std::nothrow);
}

/// The heap would keep the pages, and give them to the spare room of the next cache that moves.
void release_to_system(void*, void* address, size_t bytes) {
  constexpr size_t least_discarded = 64 << 10;
  if (bytes >= least_discarded) system::discard_pages(address, bytes);
  operator delete(address, alignment);
}

}  // namespace

bool Buffer::claim(size_t bytes) const {
  if (bytes > class_bytes(header_->size_class) || bytes > header_->capacity) return false;
  header_->claimed = bytes;
  return true;
}

void Buffer::retire() const {
  if (header_->size_class == Memory::unpooled) return;
  header_->owner->in_use_ -= class_bytes(std::exchange(header_->size_class, Memory::unpooled));
}

void Buffer::recycle() {
  Memory& memory = *header_->owner;
  if (header_->size_class == Memory::unpooled) {
    memory.free(header_);
  } else {
    memory.in_use_ -= class_bytes(header_->size_class);
    Memory::push(memory.released_[header_->size_class], header_);
  }
}

Memory::Memory(const pith_session_options& options)
    : cap_(options.memory_cap != 0 ? std::min(options.memory_cap, uncapped) : uncapped),
      allocate_(options.allocate != nullptr ? options.allocate : allocate_from_system),
      release_(options.release != nullptr ? options.release : release_to_system),
      user_data_(options.user_data) {}

void Memory::push(Header*& list, Header* header) {
  header->next_idle = std::exchange(list, header);
}

Memory::Header* Memory::pop(Header*& list) {
  return list != nullptr ? std::exchange(list, list->next_idle) : nullptr;
}

Status Memory::acquire(uint64_t bytes, Buffer& buffer, bool outlasts_run) {
  buffer.reset();
  if (bytes > class_bytes(class_count - 1)) return Status::out_of_memory();
  const size_t size_class = class_of(bytes);
  Header* header = pop(released_[size_class]);
  if (header == nullptr) PITH_TRY(find_spare(size_class, outlasts_run || is_capped(), header));
  header->claimed = static_cast<size_t>(bytes);
  header->references = 1;
  header->size_class = size_class;
  buffer.header_ = header;
  in_use_ += class_bytes(size_class);
  peak_in_use_ = std::max(peak_in_use_, in_use_);
  return {};
}

Status Memory::find_spare(size_t size_class, bool only_own_class, Header*& header) {
  const size_t end = only_own_class ? size_class + 1 : class_count;
  for (size_t larger = size_class; larger < end; ++larger) {
    header = pop(spare_[larger]);
    if (header != nullptr) return {};
  }
  for (size_t smaller = size_class; smaller-- > 0;) {
    if (Header* outgrown = pop(spare_[smaller])) {
      free(outgrown);
      break;
    }
  }
  const uint64_t capacity = class_bytes(size_class);
  return allocate(capacity, !only_counts_ || capacity <= Counting::most_bytes, header);
}

Status Memory::replace(uint64_t bytes, Buffer& buffer) {
  // What has grown once tends to grow again.
  const uint64_t roomy = buffer && !is_capped() ? bytes + bytes / 8 : bytes;
  buffer.reset();
  return allocate(roomy <= cap_ - held_ ? roomy : bytes, true, buffer.header_);
}

Status Memory::allocate(uint64_t capacity, bool has_bytes, Header*& header) {
  if (capacity > cap_ - held_) trim();
  if (capacity > cap_ - held_) {
    return Status::error(StatusCode::out_of_memory,
                         "%" PRIu64 " more bytes would pass the memory cap of %zu", capacity, cap_);
  }
  const auto bytes = static_cast<size_t>(has_bytes ? capacity : 0);
  void* const address = allocate_(user_data_, sizeof(Header) + bytes);
  if (address == nullptr) return Status::out_of_memory();
  if (reinterpret_cast<uintptr_t>(address) % alignof(Header) != 0) {
    release_(user_data_, address, sizeof(Header) + bytes);
    return Status::error(StatusCode::invalid_input, "the allocator must align to 64 bytes");
  }
  std::byte* const start = has_bytes ? static_cast<std::byte*>(address) + sizeof(Header) : nullptr;
  header = new (address) Header{this, start, bytes, bytes, 1, unpooled, nullptr};
  held_ += bytes;
  return {};
}

void Memory::free(Header* header) {
  held_ -= header->capacity;
  release_(user_data_, header, sizeof(Header) + header->capacity);
}

void Memory::begin_run() {
  for (Header*& list : released_) {
    while (Header* header = pop(list)) {
      push(spare_[is_capped() ? header->size_class : class_of(header->capacity)], header);
    }
  }
}

void Memory::trim() {
  begin_run();
  for (Header*& list : spare_) {
    while (Header* header = pop(list)) free(header);
  }
}

}  // namespace pith::runtime

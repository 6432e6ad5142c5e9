// A model's mapped file, and whether it still holds what was loaded.
//
// A mapping shows every later write to its file, and reading it beyond the file's end kills the
// process. So the file stays open, and its size and times are looked up before each use. Times also
// move where no byte does, as when a file is renamed or touched; the checksum then decides.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "runtime_stub/base/status.h"
#include "runtime_stub/system/mapped_file.h"

namespace pith::runtime {

/// Stays empty for a model that lies in the app's memory, and then passes every check.
class WatchedFile {
 public:
  WatchedFile() = default;
  WatchedFile(const WatchedFile&) = delete;
  ~WatchedFile();

  /// These map as a MappedFile does, but only once.
  Status map(const char* path);
  Status map(int descriptor, uint64_t offset, uint64_t length);

  std::span<const std::byte> bytes() const { return mapping_.bytes(); }
  bool contains(const void* address) const {
    return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(bytes().data()) <
           bytes().size();
  }

  /// Whether the first `length` bytes are still the model that ends in this checksum. It takes one
  /// system call while the file is left alone. Any number of threads may ask.
  Status check(uint64_t length, uint64_t recorded_checksum) const;

 private:
  MappedFile mapping_;
  int descriptor_ = -1;
  uint64_t offset_ = 0;
  /// The `stamp_of` the file when its bytes were last known to be right.
  mutable std::atomic<uint64_t> trusted_stamp_ = 0;
};

}  // namespace pith::runtime

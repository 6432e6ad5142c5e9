// A file's bytes, mapped read-only.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "runtime_stub/base/function_ref.h"
#include "runtime_stub/base/status.h"

namespace pith {

/// Returns the `system_error` that `errno` stands for, as in "cannot open the file: ...".
Status file_failure(const char* action);

/// Opens a regular file for the length of a call.
Status with_open_file(const char* path, FunctionRef<Status(int descriptor, uint64_t size)> use);

/// Is empty until it is mapped. Moving it leaves the bytes where they are.
class MappedFile {
 public:
  /// A failure is a `system_error`, whose message gives the cause but not the path.
  Status map(const char* path);
  /// Maps at any offset. The descriptor may be closed afterwards.
  Status map(int descriptor, uint64_t offset, uint64_t length);

  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  struct Unmap {
    void operator()(void* pages) const;
    size_t length;
  };

  std::unique_ptr<void, Unmap> pages_;
  std::span<const std::byte> bytes_;
};

}  // namespace pith

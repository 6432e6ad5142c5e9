// A temporary file without a name, for data that is read again and is too large to keep in memory.
#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <span>

#include "runtime_stub/system/mapped_file.h"

namespace pith {

/// The file is made by the first `append`. All members throw an `Error`.
class Spool {
 public:
  uint64_t size() const { return size_; }
  void append(std::span<const std::byte> bytes);
  /// The pages that are read count as the process's only while the result lasts.
  std::shared_ptr<const MappedFile> map(uint64_t offset, uint64_t length) const;

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  std::unique_ptr<std::FILE, Close> file_;
  uint64_t size_ = 0;
};

}  // namespace pith

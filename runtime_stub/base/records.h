// How a sequence or an optional lies in memory: as a vector of bytes, so that planning and control
// flow treat it as any tensor.
//
// The bytes are one record for each item: its rank, its sizes (all int64), then its data, padded
// with zeros to a multiple of 8 bytes. An optional has no record or one. That of an optional
// sequence holds the sequence's bytes.
#pragma once

#include <cstddef>
#include <optional>

#include "runtime_stub/base/tensor.h"

namespace pith::runtime {

size_t record_bytes(const Tensor& item);

/// Writes `item` at `destination`, and returns the end of its record.
std::byte* write_record(const Tensor& item, std::byte* destination);

/// Walks the items of a sequence or an optional, as views into it.
class RecordReader {
 public:
  explicit RecordReader(const Tensor& container) : container_(container) {}

  /// Returns nothing at the end, or at bytes that are no record.
  std::optional<Tensor> next();
  /// Returns how many bytes the items so far have taken.
  size_t position() const { return position_; }
  bool at_end() const { return position_ == container_.bytes(); }

 private:
  const Tensor& container_;
  size_t position_ = 0;
};

}  // namespace pith::runtime

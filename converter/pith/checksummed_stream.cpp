#include "converter/pith/checksummed_stream.h"

#include <algorithm>
#include <cstdint>

namespace pith {

/// A piece takes far longer to deliver than a thread does to start, and still fits a core's cache.
constexpr size_t piece_bytes = size_t{1} << 20;

ChecksummedStream::ChecksummedStream(Sink sink) : sink_(sink) { XXH64_reset(&state_, 0); }

void ChecksummedStream::write(std::span<const std::byte> bytes) {
  while (filling_.size() + bytes.size() >= piece_bytes) {
    const auto head = bytes.first(piece_bytes - filling_.size());
    bytes = bytes.subspan(head.size());
    filling_.insert(filling_.end(), head.begin(), head.end());
    wait();
    filling_.swap(leaving_);
    filling_.clear();
    delivery_ = std::async([this] {
      XXH64_update(&state_, leaving_.data(), leaving_.size());
      sink_(leaving_);
    });
  }
  filling_.insert(filling_.end(), bytes.begin(), bytes.end());
}

void ChecksummedStream::finish() {
  wait();
  XXH64_update(&state_, filling_.data(), filling_.size());
  const uint64_t checksum = XXH64_digest(&state_);
  const auto trailer = std::as_bytes(std::span(&checksum, 1));
  filling_.insert(filling_.end(), trailer.begin(), trailer.end());
  sink_(filling_);
}

void ChecksummedStream::wait() {
  if (delivery_.valid()) delivery_.get();
}

}  // namespace pith

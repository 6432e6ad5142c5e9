#include "runtime_stub/base/records.h"

#include <algorithm>
#include <cstring>

namespace pith::runtime {
namespace {

constexpr size_t word = sizeof(int64_t);

size_t header_bytes(size_t rank) { return (1 + rank) * word; }

}  // namespace

size_t record_bytes(const Tensor& item) {
  return header_bytes(item.rank()) + (item.bytes() + word - 1) / word * word;
}

std::byte* write_record(const Tensor& item, std::byte* destination) {
  std::byte* const end = destination + record_bytes(item);
  const auto rank = static_cast<int64_t>(item.rank());
  std::memcpy(destination, &rank, word);
  std::memcpy(destination + word, item.shape.data(), item.rank() * word);
  std::byte* const data = destination + header_bytes(item.rank());
  std::fill(std::copy_n(item.as<const std::byte>(), item.bytes(), data), end, std::byte{0});
  return end;
}

std::optional<Tensor> RecordReader::next() {
  const size_t available = container_.bytes() - position_;
  if (available < word) return std::nullopt;
  std::byte* const record = container_.as<std::byte>() + position_;
  uint64_t rank = 0;
  std::memcpy(&rank, record, word);
  if (rank > limits::rank || available < header_bytes(rank)) return std::nullopt;

  const bool nested = container_.container == Container::optional_sequence;
  Tensor item{.element = container_.element,
              .container = nested ? Container::sequence : Container::tensor,
              .data = record + header_bytes(rank),
              .shape = Shape(rank, 0)};
  std::memcpy(item.shape.data(), record + word, rank * word);
  if (!is_within_limits(item.element, item.shape) || available < record_bytes(item)) {
    return std::nullopt;
  }
  position_ += record_bytes(item);
  return item;
}

}  // namespace pith::runtime

#include "runtime_stub/model/checksum.h"

#include <array>
#include <bit>
#include <cstring>

namespace pith::runtime {
namespace {

constexpr uint64_t prime1 = 0x9E3779B185EBCA87;
constexpr uint64_t prime2 = 0xC2B2AE3D27D4EB4F;
constexpr uint64_t prime3 = 0x165667B19E3779F9;
constexpr uint64_t prime4 = 0x85EBCA77C2B2AE63;
constexpr uint64_t prime5 = 0x27D4EB2F165667C5;

template <class Word>
uint64_t take(std::span<const std::byte>& bytes) {
  Word word = 0;
  std::memcpy(&word, bytes.data(), sizeof word);
  bytes = bytes.subspan(sizeof word);
  return word;
}

uint64_t mix(uint64_t lane, uint64_t word) { return std::rotl(lane + word * prime2, 31) * prime1; }

/// Takes all whole stripes of 32 bytes.
uint64_t take_stripes(std::span<const std::byte>& bytes) {
  std::array<uint64_t, 4> lanes = {prime1 + prime2, prime2, 0, 0 - prime1};
  while (bytes.size() >= sizeof lanes) {
    for (uint64_t& lane : lanes) lane = mix(lane, take<uint64_t>(bytes));
  }
  uint64_t hash = std::rotl(lanes[0], 1) + std::rotl(lanes[1], 7) + std::rotl(lanes[2], 12) +
                  std::rotl(lanes[3], 18);
  for (const uint64_t lane : lanes) hash = (hash ^ mix(0, lane)) * prime1 + prime4;
  return hash;
}

}  // namespace

uint64_t checksum(std::span<const std::byte> bytes) {
  uint64_t hash = bytes.size();
  hash += bytes.size() >= 32 ? take_stripes(bytes) : prime5;
  while (bytes.size() >= 8) {
    hash = std::rotl(hash ^ mix(0, take<uint64_t>(bytes)), 27) * prime1 + prime4;
  }
  if (bytes.size() >= 4) {
    hash = std::rotl(hash ^ take<uint32_t>(bytes) * prime1, 23) * prime2 + prime3;
  }
  while (!bytes.empty()) hash = std::rotl(hash ^ take<uint8_t>(bytes) * prime5, 11) * prime1;
  hash = (hash ^ hash >> 33) * prime2;
  hash = (hash ^ hash >> 29) * prime3;
  return hash ^ hash >> 32;
}

uint64_t checksum_at_end(std::span<const std::byte> bytes) {
  bytes = bytes.last(sizeof(uint64_t));
  return take<uint64_t>(bytes);
}

}  // namespace pith::runtime

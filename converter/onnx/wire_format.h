// One pass over a model's bytes that leaves its weights behind, so that protobuf never copies them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace pith {

struct Skeleton {
  enum class Fault : uint8_t { none, truncated, malformed };

  /// A ModelProto in which each large tensor has, in place of its data, a `segment` with the
  /// offsets of that data in the file. Nodes' documentation and training information are left out.
  std::string bytes;
  Fault fault = Fault::none;
};

/// The file must be below 2 GiB. Throws an `Error` if subgraphs nest beyond the limit.
Skeleton strip_weights(std::span<const std::byte> file);

}  // namespace pith

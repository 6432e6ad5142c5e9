// Reads a ZIP archive, which is what a .npz file is.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace pith::cli {

struct ZipMember {
  std::string name;
  uint16_t method = 0;
  uint32_t checksum = 0;
  uint64_t size = 0;
  /// Within the archive.
  std::span<const std::byte> stored;
};

/// These two throw an `Error`.
std::vector<ZipMember> list_zip(std::span<const std::byte> archive);
std::vector<std::byte> extract(const ZipMember& member);

}  // namespace pith::cli

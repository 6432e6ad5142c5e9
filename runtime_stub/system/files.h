// The runtime's calls to the file system. Each operating system has its own source.
#pragma once

#include <cstddef>
#include <cstdint>

namespace pith::system {

// Files are the C library's descriptors, paths are UTF-8, and a failure sets `errno`.

/// Negative after a failure.
int open_for_reading(const char* path);
bool close_file(int descriptor);

enum class FileKind : uint8_t { unreadable, regular, folder, other };
FileKind examine(int descriptor, uint64_t& size);

/// What the offset of a mapping must be a multiple of.
size_t mapping_granularity();
/// Null after a failure.
void* map_pages(int descriptor, uint64_t offset, size_t length);
void unmap_pages(void* pages, size_t length);

}  // namespace pith::system

// The runtime's calls to the file system. Each operating system has its own source.
#pragma once

#include <cstddef>
#include <cstdint>

namespace pith::system {

// Files are the C library's descriptors, paths are UTF-8, and a failure sets `errno`.

/// Returns a negative number after a failure.
int open_for_reading(const char* path);
bool close_file(int descriptor);

enum class FileKind : uint8_t { unreadable, regular, folder, other };

struct FileFacts {
  FileKind kind = FileKind::unreadable;
  uint64_t size = 0;
  /// When its bytes were last written, and when anything about it last changed, in the system's
  /// own units. A program can set the first back, but not the second.
  uint64_t write_time = 0;
  uint64_t change_time = 0;
};

FileFacts examine(int descriptor);
/// Returns another descriptor, which keeps nobody from renaming or deleting the file, or a negative
/// number after a failure.
int reopen_to_examine(int descriptor);
/// Returns once a write would give a file a later time. That takes at most one tick of the clock
/// that files get their times from, and no time at all unless this one is of the present tick.
void wait_for_clock_to_pass(uint64_t file_time);

/// Returns what the offset of a mapping must be a multiple of.
size_t mapping_granularity();
/// Returns null after a failure.
void* map_pages(int descriptor, uint64_t offset, size_t length);
void unmap_pages(void* pages, size_t length);
/// Lets the system take back the whole pages among some bytes of the heap, with their contents.
/// Those of a mapping keep theirs, since the file has them.
void discard_pages(void* bytes, size_t length);

}  // namespace pith::system

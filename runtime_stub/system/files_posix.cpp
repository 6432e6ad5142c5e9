#ifndef _WIN32
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime_stub/system/files.h"

namespace pith::system {

// Without O_NONBLOCK, opening a pipe would wait for its writer.
int open_for_reading(const char* path) { return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); }

bool close_file(int descriptor) { return close(descriptor) == 0; }

FileKind examine(int descriptor, uint64_t& size) {
  struct stat facts = {};
  if (fstat(descriptor, &facts) != 0) return FileKind::unreadable;
  size = static_cast<uint64_t>(facts.st_size);
  if (S_ISREG(facts.st_mode)) return FileKind::regular;
  return S_ISDIR(facts.st_mode) ? FileKind::folder : FileKind::other;
}

size_t mapping_granularity() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

void* map_pages(int descriptor, uint64_t offset, size_t length) {
  void* pages =
      mmap(nullptr, length, PROT_READ, MAP_PRIVATE, descriptor, static_cast<off_t>(offset));
  return pages != MAP_FAILED ? pages : nullptr;
}

void unmap_pages(void* pages, size_t length) { munmap(pages, length); }

}  // namespace pith::system
#endif

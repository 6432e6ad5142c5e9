#ifndef _WIN32
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>

#include "runtime_stub/system/files.h"

namespace pith::system {
namespace {

uint64_t nanoseconds(timespec time) {
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(time.tv_nsec);
}

FileKind kind_of(mode_t mode) {
  if (S_ISREG(mode)) return FileKind::regular;
  return S_ISDIR(mode) ? FileKind::folder : FileKind::other;
}

}  // namespace

// Without O_NONBLOCK, opening a pipe would wait for its writer.
int open_for_reading(const char* path) { return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); }

bool close_file(int descriptor) { return close(descriptor) == 0; }

FileFacts examine(int descriptor) {
  struct stat facts = {};
  if (fstat(descriptor, &facts) != 0) return {};
#ifdef __APPLE__
  const timespec written = facts.st_mtimespec;
  const timespec changed = facts.st_ctimespec;
#else
  const timespec written = facts.st_mtim;
  const timespec changed = facts.st_ctim;
#endif
  return {kind_of(facts.st_mode), static_cast<uint64_t>(facts.st_size), nanoseconds(written),
          nanoseconds(changed)};
}

int reopen_to_examine(int descriptor) { return fcntl(descriptor, F_DUPFD_CLOEXEC, 0); }

// Only Linux gives files the times of a clock that ticks every few milliseconds.
void wait_for_clock_to_pass([[maybe_unused]] uint64_t file_time) {
#ifdef __linux__
  timespec now = {};
  timespec tick = {};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  clock_getres(CLOCK_REALTIME_COARSE, &tick);
  if (nanoseconds(now) != file_time) return;
  while (nanosleep(&tick, &tick) != 0 && errno == EINTR) continue;
#endif
}

size_t mapping_granularity() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

void* map_pages(int descriptor, uint64_t offset, size_t length) {
  void* pages =
      mmap(nullptr, length, PROT_READ, MAP_PRIVATE, descriptor, static_cast<off_t>(offset));
  return pages != MAP_FAILED ? pages : nullptr;
}

void unmap_pages(void* pages, size_t length) { munmap(pages, length); }

void discard_pages(void* bytes, size_t length) {
  const size_t page = mapping_granularity();
  const size_t lead = -reinterpret_cast<uintptr_t>(bytes) & (page - 1);
  if (length < lead + page) return;
  madvise(static_cast<char*>(bytes) + lead, (length - lead) & ~(page - 1), MADV_DONTNEED);
}

}  // namespace pith::system
#endif

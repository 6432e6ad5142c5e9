#include "runtime_stub/system/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cinttypes>
#include <cstring>

namespace pith {
namespace {

Status failure(const char* action) {
  return Status::error(StatusCode::system_error, "cannot %s the file: %s", action,
                       std::strerror(errno));
}

Status measure(int descriptor, uint64_t& size) {
  struct stat facts = {};
  if (fstat(descriptor, &facts) != 0) return failure("read");
  if (!S_ISREG(facts.st_mode)) {
    return Status::error(StatusCode::system_error, "this is %s, not a file",
                         S_ISDIR(facts.st_mode) ? "a folder" : "a pipe or a device");
  }
  size = static_cast<uint64_t>(facts.st_size);
  return {};
}

}  // namespace

Status MappedFile::map(const char* path) {
  // Without O_NONBLOCK, opening a pipe would wait for its writer.
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return failure("open");
  uint64_t size = 0;
  Status status = measure(descriptor, size);
  if (status.ok()) status = map(descriptor, 0, size);
  close(descriptor);
  return status;
}

Status MappedFile::map(int descriptor, uint64_t offset, uint64_t length) {
  *this = {};
  uint64_t size = 0;
  PITH_TRY(measure(descriptor, size));
  if (offset > size || length > size - offset) {
    return Status::error(StatusCode::invalid_input,
                         "%" PRIu64 " bytes at offset %" PRIu64 " lie outside a file of %" PRIu64,
                         length, offset, size);
  }
  if (length == 0) return {};
  if (length > PTRDIFF_MAX) return Status::out_of_memory();

  const auto lead = static_cast<size_t>(offset % static_cast<uint64_t>(sysconf(_SC_PAGESIZE)));
  const size_t mapped = lead + static_cast<size_t>(length);
  void* const pages =
      mmap(nullptr, mapped, PROT_READ, MAP_PRIVATE, descriptor, static_cast<off_t>(offset - lead));
  if (pages == MAP_FAILED) return failure("map");
  pages_ = {pages, Unmap{mapped}};
  bytes_ = {static_cast<const std::byte*>(pages) + lead, static_cast<size_t>(length)};
  return {};
}

void MappedFile::Unmap::operator()(void* pages) const { munmap(pages, length); }

}  // namespace pith

#include "runtime_stub/system/mapped_file.h"

#include <cerrno>
#include <cinttypes>
#include <cstring>

#include "runtime_stub/system/files.h"

namespace pith {
namespace {

Status measure(int descriptor, uint64_t& size) {
  const system::FileFacts facts = system::examine(descriptor);
  size = facts.size;
  if (facts.kind == system::FileKind::regular) return {};
  if (facts.kind == system::FileKind::unreadable) return file_failure("read");
  return Status::error(StatusCode::system_error, "this is %s, not a file",
                       facts.kind == system::FileKind::folder ? "a folder" : "a pipe or a device");
}

}  // namespace

Status file_failure(const char* action) {
  return Status::error(StatusCode::system_error, "cannot %s the file: %s", action,
                       std::strerror(errno));
}

Status with_open_file(const char* path, FunctionRef<Status(int descriptor, uint64_t size)> use) {
  const int descriptor = system::open_for_reading(path);
  if (descriptor < 0) return file_failure("open");
  uint64_t size = 0;
  Status status = measure(descriptor, size);
  if (status.ok()) status = use(descriptor, size);
  system::close_file(descriptor);
  return status;
}

Status MappedFile::map(const char* path) {
  return with_open_file(path,
                        [&](int descriptor, uint64_t size) { return map(descriptor, 0, size); });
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

  const auto lead = static_cast<size_t>(offset % system::mapping_granularity());
  const size_t mapped = lead + static_cast<size_t>(length);
  void* const pages = system::map_pages(descriptor, offset - lead, mapped);
  if (pages == nullptr) return file_failure("map");
  pages_ = {pages, Unmap{mapped}};
  bytes_ = {static_cast<const std::byte*>(pages) + lead, static_cast<size_t>(length)};
  return {};
}

void MappedFile::Unmap::operator()(void* pages) const { system::unmap_pages(pages, length); }

}  // namespace pith

#include "runtime_stub/model/watched_file.h"

#include "runtime_stub/model/checksum.h"
#include "runtime_stub/system/files.h"
#include "schema/file_layout.h"

namespace pith::runtime {
namespace {

/// Moves whenever either time does: not every file system keeps both.
uint64_t stamp_of(const system::FileFacts& facts) { return facts.write_time + facts.change_time; }

Status changed(const char* how) {
  return Status::error(StatusCode::invalid_model,
                       "the model's file was %s after it was loaded. Load it again; to replace a "
                       "file that is in use, rename a new one over it",
                       how);
}

}  // namespace

WatchedFile::~WatchedFile() {
  if (descriptor_ >= 0) system::close_file(descriptor_);
}

Status WatchedFile::map(const char* path) {
  return with_open_file(path,
                        [&](int descriptor, uint64_t size) { return map(descriptor, 0, size); });
}

Status WatchedFile::map(int descriptor, uint64_t offset, uint64_t length) {
  PITH_TRY(mapping_.map(descriptor, offset, length));
  descriptor_ = system::reopen_to_examine(descriptor);
  if (descriptor_ < 0) return file_failure("reopen");
  const system::FileFacts facts = system::examine(descriptor_);
  system::wait_for_clock_to_pass(facts.change_time);
  offset_ = offset;
  trusted_stamp_ = stamp_of(facts);
  return {};
}

Status WatchedFile::check(uint64_t length, uint64_t recorded_checksum) const {
  if (descriptor_ < 0) return {};
  const system::FileFacts facts = system::examine(descriptor_);
  if (facts.kind == system::FileKind::unreadable) return file_failure("examine");
  if (facts.size < offset_ + length) return changed("cut short");
  // This tells another model even where the file's times are too coarse to.
  const std::span<const std::byte> whole = bytes().first(length);
  if (checksum_at_end(whole) != recorded_checksum) return changed("overwritten");

  if (stamp_of(facts) == trusted_stamp_) return {};
  system::wait_for_clock_to_pass(facts.change_time);
  if (checksum(whole.first(length - format::checksum_bytes)) != recorded_checksum) {
    return changed("overwritten");
  }
  trusted_stamp_ = stamp_of(facts);
  return {};
}

}  // namespace pith::runtime

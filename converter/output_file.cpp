#include "converter/output_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <random>
#include <utility>

#include "optimizer/error.h"

namespace pith {
namespace {

namespace fs = std::filesystem;

/// The umask narrows this, as for any new file.
constexpr mode_t permissions = 0666;

fs::path unused_name_beside(const fs::path& target) {
  std::random_device random;
  return target.parent_path() / fmt::format(".pith-{:08x}{:08x}.tmp", random(), random());
}

/// Negative where the system or the file system has no such files.
int open_nameless([[maybe_unused]] const fs::path& folder) {
#ifdef O_TMPFILE
  return open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, permissions);
#else
  return -1;
#endif
}

bool give_name(int descriptor, const fs::path& name) {
  const std::string self = fmt::format("/proc/self/fd/{}", descriptor);
  return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

}  // namespace

OutputFile::OutputFile(const fs::path& path) : path_(path) {
  std::error_code error;
  const fs::file_status existing = fs::status(path, error);
  if (!path.has_filename() || (fs::exists(existing) && !fs::is_regular_file(existing))) {
    throw Error(ErrorKind::usage, "the output '{}' is a folder, a pipe or a device; name a file",
                path.string());
  }
  target_ = fs::weakly_canonical(fs::absolute(path), error);
  if (error) fail(error.value());

  descriptor_ = open_nameless(target_.parent_path());
  if (descriptor_ >= 0) return;
  temporary_ = unused_name_beside(target_);
  descriptor_ = open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, permissions);
  if (descriptor_ < 0) fail(errno);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::write(std::span<const std::byte> bytes) {
  // Some systems refuse a single write of 2 GiB.
  constexpr size_t largest_write = size_t{1} << 30;
  while (!bytes.empty()) {
    const ssize_t written =
        ::write(descriptor_, bytes.data(), std::min(bytes.size(), largest_write));
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail(errno);
    bytes = bytes.subspan(written);
    size_ += written;
  }
}

void OutputFile::commit() {
  if (temporary_.empty()) {
    // A link cannot replace a file; only a rename can.
    const fs::path name = unused_name_beside(target_);
    if (!give_name(descriptor_, name)) fail(errno);
    temporary_ = name;
  }
  if (close(std::exchange(descriptor_, -1)) != 0) fail(errno);
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) fail(errno);
  temporary_.clear();
}

void OutputFile::fail(int error) const {
  throw Error(ErrorKind::system, "cannot write '{}': {}", path_.string(), std::strerror(error));
}

}  // namespace pith

#include "converter/system/output_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <random>
#include <utility>

#include "converter/system/system.h"
#include "optimizer/errors/error.h"
#include "runtime_stub/system/files.h"

namespace pith {

namespace fs = std::filesystem;

fs::path unused_name_beside(const fs::path& target) {
  std::random_device random;
  return target.parent_path() / fmt::format(".pith-{:08x}{:08x}.tmp", random(), random());
}

OutputFile::OutputFile(const fs::path& path) : path_(path) {
  std::error_code error;
  const fs::file_status existing = fs::status(path, error);
  if (!path.has_filename() || (fs::exists(existing) && !fs::is_regular_file(existing))) {
    throw Error(ErrorKind::usage, "the output '{}' is a folder, a pipe or a device; name a file",
                path.string());
  }
  target_ = fs::weakly_canonical(fs::absolute(path), error);
  if (error) fail(error.value());

  descriptor_ = system::create_nameless_file(target_.parent_path());
  if (descriptor_ >= 0) return;
  temporary_ = unused_name_beside(target_);
  descriptor_ = system::create_file(temporary_);
  if (descriptor_ < 0) fail(errno);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) system::close_file(descriptor_);
  if (std::error_code ignored; !temporary_.empty()) fs::remove(temporary_, ignored);
}

void OutputFile::write(std::span<const std::byte> bytes) {
  // Some systems refuse a single write of 2 GiB.
  constexpr size_t largest_write = size_t{1} << 30;
  while (!bytes.empty()) {
    const int64_t written =
        system::write_some(descriptor_, bytes.first(std::min(bytes.size(), largest_write)));
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail(errno);
    bytes = bytes.subspan(written);
  }
}

void OutputFile::commit() {
  if (temporary_.empty()) {
    // A link cannot replace a file; only a rename can.
    const fs::path name = unused_name_beside(target_);
    if (system::give_name(descriptor_, name) < 0) fail(errno);
    temporary_ = name;
  }
  if (!system::close_file(std::exchange(descriptor_, -1))) fail(errno);
  std::error_code error;
  fs::rename(temporary_, target_, error);
  if (error) fail(error.default_error_condition().value());
  temporary_.clear();
}

void OutputFile::fail(int error) const {
  throw Error(ErrorKind::system, "cannot write '{}': {}", path_.string(), std::strerror(error));
}

void write_file(const fs::path& path, std::string_view bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.commit();
}

void check_not_overwritten(std::span<const fs::path> sources, const fs::path& output,
                           std::string_view noun) {
  for (const fs::path& source : sources) {
    if (std::error_code missing; !fs::equivalent(source, output, missing)) continue;
    throw Error(ErrorKind::usage, "the {} '{}' would overwrite the model's own file '{}'", noun,
                output.string(), source.string());
  }
}

}  // namespace pith

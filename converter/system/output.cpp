#include "converter/system/output.h"

#include "converter/system/contents.h"
#include "optimizer/errors/error.h"

namespace pith {

namespace fs = std::filesystem;

Output::Output(const fs::path& path, Kind kind) : path_(path) {
  if (kind == Kind::file) {
    file_.emplace(path);
    return;
  }
  if (fs::exists(path) && !fs::is_directory(path)) {
    throw Error(ErrorKind::usage, "the output '{}' is to be a folder, and is a file",
                path.string());
  }
  path_ = fs::weakly_canonical(fs::absolute(path) / "").parent_path();
  if (fs::exists(path)) path_ = fs::canonical(path);
  staging_ = unused_name_beside(path_);
  fs::create_directory(staging_);
}

Output::~Output() {
  file_.reset();
  if (std::error_code ignored; !staging_.empty()) fs::remove_all(staging_, ignored);
}

void Output::check_not_over(std::span<const fs::path> sources) const {
  for (const fs::path& file : files_in(path_)) check_not_overwritten(sources, file);
}

OutputFile& Output::file(const fs::path& name) {
  if (staging_.empty()) return *file_;
  if (file_) file_->commit();
  fs::create_directories((staging_ / name).parent_path());
  return file_.emplace(staging_ / name);
}

void Output::copy(const fs::path& finished) {
  for (const fs::path& each : files_in(finished)) {
    file(each.lexically_relative(finished)).write(map_file(each)->bytes());
  }
}

void Output::commit() {
  if (file_) file_->commit();
  if (staging_.empty()) return;
  // A rename cannot replace a folder that holds anything, so the old one first steps aside.
  const fs::path old = unused_name_beside(path_);
  if (fs::exists(path_)) fs::rename(path_, old);
  try {
    fs::rename(staging_, path_);
  } catch (const fs::filesystem_error&) {
    if (fs::exists(old)) fs::rename(old, path_);
    throw;
  }
  staging_ = old;
}

}  // namespace pith

#include "converter/system/contents.h"

#include <algorithm>

#include "optimizer/errors/error.h"

namespace pith {

namespace fs = std::filesystem;

void check_exists(const fs::path& path) {
  if (std::error_code error; !fs::exists(path, error) && !error) {
    throw Error(ErrorKind::invalid, "{} does not exist", path.string());
  }
}

std::shared_ptr<const MappedFile> map_file(const fs::path& path) {
  auto file = std::make_shared<MappedFile>();
  if (const Status status = file->map(path.string().c_str()); !status.ok()) {
    throw Error(ErrorKind::system, "{}", status.message());
  }
  return file;
}

std::vector<fs::path> files_in(const fs::path& path) {
  if (!fs::is_directory(path)) return {path};
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path)) {
    if (entry.is_regular_file()) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

uint64_t total_bytes(const fs::path& path) {
  uint64_t bytes = 0;
  for (const fs::path& file : files_in(path)) bytes += fs::file_size(file);
  return bytes;
}

bool have_same_bytes(const fs::path& first, const fs::path& second) {
  const auto are_alike = [&](const fs::path& a, const fs::path& b) {
    return a.lexically_relative(first) == b.lexically_relative(second) &&
           std::ranges::equal(map_file(a)->bytes(), map_file(b)->bytes());
  };
  return std::ranges::equal(files_in(first), files_in(second), are_alike);
}

}  // namespace pith

#include "converter/system/contents.h"

#include <algorithm>
#include <fstream>
#include <iterator>

#include "optimizer/errors/error.h"

namespace pith {
namespace {

namespace fs = std::filesystem;

std::string replaced(std::string_view text, std::string_view old, std::string_view with) {
  std::string result;
  for (size_t at = text.find(old); at != std::string_view::npos; at = text.find(old)) {
    result.append(text.substr(0, at)).append(with);
    text.remove_prefix(at + old.size());
  }
  return result.append(text);
}

}  // namespace

void check_exists(const fs::path& path) {
  if (std::error_code error; !fs::exists(path, error) && !error) {
    throw Error(ErrorKind::invalid, "{} does not exist", path.string());
  }
}

std::shared_ptr<const MappedFile> map_file(const fs::path& path, std::string_view prefix) {
  auto file = std::make_shared<MappedFile>();
  if (const Status status = file->map(path.string().c_str()); !status.ok()) {
    throw Error(ErrorKind::system, "{}{}", prefix, status.message());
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

std::string read_text_file(const fs::path& path) {
  constexpr uintmax_t most_bytes = 16 << 20;
  const auto refusal = [&](std::string_view cause) {
    return Error(ErrorKind::invalid, "cannot read '{}': {}", path.string(), cause);
  };
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  if (error) throw refusal(error.message());
  if (size > most_bytes) throw refusal("it is larger than the limit of 16 MiB");
  std::ifstream file(path, std::ios::binary);
  if (!file) throw refusal("it cannot be opened");

  std::string text(std::istreambuf_iterator<char>(file), {});
  if (text.find('\0') != std::string::npos)
    throw refusal("it is UTF-16 or no text; save it as UTF-8");
  text = replaced(replaced(text, "\xef\xbb\xbf", ""), "\xc2\xa0", " ");
  return replaced(replaced(text, "\r\n", "\n"), "\r", "\n");
}

}  // namespace pith

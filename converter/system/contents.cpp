#include "converter/system/contents.h"

#include <algorithm>
#include <fstream>
#include <iterator>
#include <mutex>

#include "optimizer/errors/error.h"
#include "runtime_stub/system/files.h"

namespace pith {
namespace {

namespace fs = std::filesystem;

/// The files that `map_file` has returned.
class Mappings {
 public:
  static Mappings& all() {
    static Mappings mappings;
    return mappings;
  }

  void add(const std::shared_ptr<const MappedFile>& file) {
    const std::scoped_lock lock(mutex_);
    if (files_.size() == files_.capacity()) {
      std::erase_if(files_, [](const auto& each) { return each.expired(); });
    }
    files_.emplace_back(file);
  }

  void release_pages() {
    const std::scoped_lock lock(mutex_);
    for (const std::weak_ptr<const MappedFile>& each : files_) {
      const std::shared_ptr<const MappedFile> file = each.lock();
      if (file == nullptr) continue;
      system::discard_pages(const_cast<std::byte*>(file->bytes().data()), file->bytes().size());
    }
  }

 private:
  std::mutex mutex_;
  std::vector<std::weak_ptr<const MappedFile>> files_;
};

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
  Mappings::all().add(file);
  return file;
}

void release_mapped_pages() { Mappings::all().release_pages(); }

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

#include "converter/system/text_file.h"

#include <fstream>
#include <iterator>

#include "optimizer/errors/error.h"

namespace pith {
namespace {

namespace fs = std::filesystem;

constexpr uintmax_t most_bytes = 16 << 20;

std::string replaced(std::string_view text, std::string_view old, std::string_view with) {
  std::string result;
  for (size_t at = text.find(old); at != std::string_view::npos; at = text.find(old)) {
    result.append(text.substr(0, at)).append(with);
    text.remove_prefix(at + old.size());
  }
  return result.append(text);
}

}  // namespace

std::string read_text_file(const fs::path& path) {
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

#include "converter/text_file.h"

#include <fstream>
#include <iterator>

#include "optimizer/error.h"

namespace pith {
namespace {

namespace fs = std::filesystem;

constexpr uintmax_t most_bytes = 16 << 20;

std::string from_utf16(std::string_view bytes, bool big_endian) {
  std::u16string units;
  for (size_t i = 0; i + 1 < bytes.size(); i += 2) {
    const auto byte = [&](bool second) { return static_cast<uint8_t>(bytes[i + second]); };
    units += static_cast<char16_t>(byte(!big_endian) << 8 | byte(big_endian));
  }
  const std::u8string text = fs::path(units).u8string();
  return {text.begin(), text.end()};
}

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
  try {
    // Without a byte order mark, the first character's zero byte tells.
    if (text.starts_with("\xfe\xff") || text.starts_with('\0')) {
      text = from_utf16(text, true);
    } else if (text.starts_with("\xff\xfe") || text.find('\0') == 1) {
      text = from_utf16(text, false);
    }
  } catch (const fs::filesystem_error&) {
    throw refusal("it is neither UTF-8 nor UTF-16");
  }
  if (text.find('\0') != std::string::npos) throw refusal("it is not a text file");
  text = replaced(replaced(text, "\xef\xbb\xbf", ""), "\xc2\xa0", " ");
  return replaced(replaced(text, "\r\n", "\n"), "\r", "\n");
}

}  // namespace pith

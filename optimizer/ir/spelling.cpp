#include "optimizer/ir/spelling.h"

#include <fmt/format.h>

#include <algorithm>

namespace pith {

bool is_word_character(char character) {
  return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z') ||
         (character >= '0' && character <= '9') || character == '_' || character == '.';
}

std::string quoted_text(std::string_view text) {
  std::string result = "\"";
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    if (byte < ' ' || byte == 0x7f) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      if (character == '"' || character == '\\') result += '\\';
      result += character;
    }
  }
  return result += '"';
}

std::string spelled(std::string_view name) {
  const bool plain = !name.empty() && name[0] > '9' && std::ranges::all_of(name, is_word_character);
  return plain ? std::string(name) : quoted_text(name);
}

}  // namespace pith

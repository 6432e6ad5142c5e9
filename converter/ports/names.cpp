#include "converter/ports/names.h"

#include <algorithm>
#include <cctype>
#include <cstdint>

namespace pith {

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered)
    letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  return lowered;
}

bool mentions(std::string_view name, std::initializer_list<std::string_view> words) {
  const std::string text = lower_case(name);
  return std::ranges::any_of(words,
                             [&](auto word) { return text.find(word) != std::string::npos; });
}

}  // namespace pith

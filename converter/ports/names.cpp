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

bool matches(std::string_view pattern, std::string_view name) {
  size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == name;
  if (!name.starts_with(pattern.substr(0, star))) return false;
  for (name.remove_prefix(star);; name.remove_prefix(star)) {
    pattern.remove_prefix(star + 1);
    star = pattern.find('*');
    if (star == std::string_view::npos) return name.ends_with(pattern);
    const size_t found = name.find(pattern.substr(0, star));
    if (found == std::string_view::npos) return false;
    name.remove_prefix(found);
  }
}

}  // namespace pith

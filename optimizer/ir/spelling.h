// How names and strings are written in the IR's text.
#pragma once

#include <string>
#include <string_view>

namespace pith {

bool is_word_character(char character);

/// Adds double quotes, with `\"`, `\\` and `\xNN` for what would not read back or print.
std::string quoted_text(std::string_view text);

/// Quotes the name, unless it is a word that starts with no digit.
std::string spelled(std::string_view name);

}  // namespace pith

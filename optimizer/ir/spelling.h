// How names and strings are written in the IR's text, and how a number is read from any text.
#pragma once

#include <charconv>
#include <string>
#include <string_view>

namespace pith {

bool is_word_character(char character);

/// Adds double quotes, with `\"`, `\\` and `\xNN` for what would not read back or print.
std::string quoted_text(std::string_view text);

/// Quotes the name, unless it is a word that starts with no digit.
std::string spelled(std::string_view name);

/// Returns whether the whole text is a decimal number that the type can hold.
template <class Number>
bool read_number(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

}  // namespace pith

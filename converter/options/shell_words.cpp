#include "converter/options/shell_words.h"

#include <utility>

#include "optimizer/errors/error.h"

namespace pith {

std::vector<std::string> shell_words(std::string_view line) {
  std::vector<std::string> words;
  bool is_between_words = true;
  for (size_t at = 0; at < line.size(); ++at) {
    const char letter = line[at];
    if (letter == ' ' || letter == '\t' || letter == '\n') {
      is_between_words = true;
      continue;
    }
    if (std::exchange(is_between_words, false)) words.emplace_back();
    if (letter == '\'' || letter == '"') {
      const size_t end = line.find(letter, at + 1);
      if (end == std::string_view::npos) throw Error(ErrorKind::usage, "a quote is not closed");
      words.back() += line.substr(at + 1, end - at - 1);
      at = end;
    } else {
      if (letter == '\\' && at + 1 < line.size()) ++at;
      words.back() += line[at];
    }
  }
  return words;
}

std::string shell_word(const std::string& text) {
  constexpr std::string_view plain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/";
  if (text.find_first_not_of(plain) == std::string::npos) return text;
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

}  // namespace pith

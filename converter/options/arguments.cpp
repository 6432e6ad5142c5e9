#include "converter/options/arguments.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "optimizer/errors/error.h"
#include "optimizer/errors/suggestions.h"

namespace pith {
namespace {

const Flag& find_flag(std::span<const Flag> flags, std::string_view spelling,
                      const Arguments::Objection& objection) {
  std::string name(spelling == "-o" ? "output"
                                    : spelling.substr(spelling.starts_with("--") ? 2 : 1));
  std::ranges::replace(name, '_', '-');
  if (const auto flag = std::ranges::find(flags, name, &Flag::name); flag != flags.end()) {
    return *flag;
  }
  if (objection) objection(name);
  std::vector<std::string> known;
  for (const Flag& flag : flags) known.push_back(fmt::format("--{}", flag.name));
  throw_unknown("flag", spelling, {known.begin(), known.end()});
}

}  // namespace

std::string Flag::usage() const {
  return fmt::format("{}--{}{}{}", name == "output" ? "-o, " : "", name, syntax.empty() ? "" : " ",
                     syntax);
}

void Flag::refuse(std::string_view text, std::string_view noun) const {
  throw Error(ErrorKind::usage, "'{}' is no {} for {}", text, noun, usage());
}

Arguments::Arguments(std::span<const Flag> flags, std::span<const std::string> words,
                     const Objection& objection) {
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (*word == "--") {
      operands.insert(operands.end(), word + 1, words.end());
      break;
    }
    if (!word->starts_with('-')) {
      operands.push_back(*word);
      continue;
    }
    const std::string spelling = word->substr(0, word->find('='));
    const Flag& flag = find_flag(flags, spelling, objection);
    std::vector<std::string>& values = values_[flag.name];
    if (spelling != *word) {
      values.push_back(word->substr(spelling.size() + 1));
    } else if (flag.syntax.empty()) {
      values.emplace_back("true");
    } else if (word + 1 != words.end() && !word[1].starts_with("--")) {
      values.push_back(*++word);
    } else {
      throw Error(ErrorKind::usage, "{} needs a value: {}", spelling, flag.usage());
    }
  }
}

std::span<const std::string> Arguments::values(std::string_view flag) const {
  const auto found = values_.find(flag);
  if (found == values_.end()) return {};
  return found->second;
}

std::vector<std::string> split_at_commas(std::span<const std::string> lists) {
  std::vector<std::string> items;
  for (const std::string& list : lists) {
    for (const auto item : std::views::split(list, ',')) {
      items.emplace_back(item.begin(), item.end());
    }
  }
  return items;
}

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

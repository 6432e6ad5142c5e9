#include "converter/options/arguments.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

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

}  // namespace pith

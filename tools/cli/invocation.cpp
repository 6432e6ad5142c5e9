#include "tools/cli/invocation.h"

#include <fmt/format.h>
#include <gflags/gflags.h>

#include <algorithm>
#include <ranges>

#include "optimizer/errors/error.h"
#include "optimizer/errors/suggestions.h"
#include "tools/cli/commands.h"

namespace pith::cli {
namespace {

/// gflags itself reads a dash in a name as an underscore.
gflags::CommandLineFlagInfo info_of(std::string_view flag) {
  return gflags::GetCommandLineFlagInfoOrDie(std::string(flag).c_str());
}

bool takes(const Command& command, std::string_view flag) {
  return flag == "json" || std::ranges::count(command.flags, flag) != 0;
}

/// The name of the command's flag that the user spelled so.
std::string find_flag(const Command& command, std::string_view spelling) {
  std::string flag(spelling == "-o" ? "output"
                                    : spelling.substr(spelling.starts_with("--") ? 2 : 1));
  std::ranges::replace(flag, '_', '-');
  if (takes(command, flag)) return flag;

  for (const Command& other : commands()) {
    if (takes(other, flag)) {
      throw Error(ErrorKind::usage, "{} is a flag of `pith {}`, not of `pith {}`", spelling,
                  other.name, command.name);
    }
  }
  std::vector<std::string> known = {"--json"};
  for (const std::string_view name : command.flags) known.push_back(fmt::format("--{}", name));
  throw_unknown("flag", spelling, {known.begin(), known.end()});
}

/// With an empty one for one that is left out.
std::vector<std::string> checked_operands(const Command& command,
                                          std::span<const std::string_view> given) {
  const std::string_view forms = command.usage.substr(0, command.usage.find(" -"));
  const size_t most = forms.empty() ? 0 : std::ranges::count(forms, ' ') + 1;
  if (given.size() > most) {
    throw Error(ErrorKind::usage, "unexpected '{}'; the form is: pith {} {}", given[most],
                command.name, command.usage);
  }
  if (given.size() + (forms.ends_with(']') ? 1 : 0) < most) {
    throw Error(ErrorKind::usage, "{}; the form is: pith {} {}",
                given.empty() ? "no file is named" : "a second file is needed", command.name,
                command.usage);
  }
  std::vector<std::string> operands(given.begin(), given.end());
  operands.resize(most);
  return operands;
}

}  // namespace

Invocation::Invocation(const Command& command, std::span<const std::string_view> words) {
  std::vector<std::string_view> operands;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (*word == "--") {
      operands.insert(operands.end(), word + 1, words.end());
      break;
    }
    if (!word->starts_with('-')) {
      operands.push_back(*word);
      continue;
    }
    const std::string_view spelling = word->substr(0, word->find('='));
    const std::string flag = find_flag(command, spelling);
    if (spelling != *word) {
      set(flag, word->substr(spelling.size() + 1));
    } else if (info_of(flag).type == "bool") {
      set(flag, "true");
    } else if (word + 1 != words.end() && !word[1].starts_with("--")) {
      set(flag, *++word);
    } else {
      throw Error(ErrorKind::usage, "{} needs a value: {}", spelling, describe_flag(flag).usage);
    }
  }
  operands_ = checked_operands(command, operands);
}

void Invocation::set(std::string_view flag, std::string_view value) {
  const std::string& stored = values_[std::string(flag)].emplace_back(value);
  if (gflags::SetCommandLineOption(info_of(flag).name.c_str(), stored.c_str()).empty()) {
    throw Error(ErrorKind::usage, "'{}' is no value for {}", value, describe_flag(flag).usage);
  }
}

std::span<const std::string> Invocation::values(std::string_view flag) const {
  const auto found = values_.find(flag);
  if (found == values_.end()) return {};
  return found->second;
}

std::vector<std::string> Invocation::items(std::string_view flag) const {
  std::vector<std::string> all;
  for (const std::string& value : values(flag)) {
    std::ranges::move(split_at_commas(value), std::back_inserter(all));
  }
  return all;
}

FlagReport describe_flag(std::string_view flag) {
  const gflags::CommandLineFlagInfo info = info_of(flag);
  const std::string spelling = flag == "output" ? "-o, --output" : fmt::format("--{}", flag);
  if (info.type == "bool") return {spelling, info.description};

  const size_t colon = info.description.find(": ");
  FlagReport report = {fmt::format("{} {}", spelling, info.description.substr(0, colon)),
                       info.description.substr(colon + 2)};
  if (!info.default_value.empty() && info.default_value != "0") {
    report.description += fmt::format(" Default: {}.", info.default_value);
  }
  return report;
}

std::vector<std::string> split_at_commas(std::string_view text) {
  std::vector<std::string> items;
  for (const auto item : std::views::split(text, ',')) items.emplace_back(item.begin(), item.end());
  return items;
}

}  // namespace pith::cli

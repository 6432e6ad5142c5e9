// What a command takes, and how the words of a command line become its operands and flags.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/cli/reports.h"

namespace pith::cli {

class Invocation;

struct Command {
  std::string_view name;
  /// What follows the name. It starts with the operands, of which the last is in brackets if it
  /// may be left out.
  std::string_view usage;
  std::string_view summary;
  std::string_view example;
  /// Spelled as users do, without the leading dashes. Every command also takes "json".
  std::vector<std::string_view> flags;
  Report (*run)(const Invocation& invocation);
};

class Invocation {
 public:
  /// Also sets the `FLAGS_` variables. Throws a usage error.
  Invocation(const Command& command, std::span<const std::string_view> words);

  /// Empty if it is left out.
  const std::string& operand(size_t index = 0) const { return operands_[index]; }
  /// Every value that a flag was given, in order.
  std::span<const std::string> values(std::string_view flag) const;
  /// Likewise, split at commas.
  std::vector<std::string> items(std::string_view flag) const;
  bool has(std::string_view flag) const { return !values(flag).empty(); }

 private:
  void set(std::string_view flag, std::string_view value);

  std::vector<std::string> operands_;
  std::map<std::string, std::vector<std::string>, std::less<>> values_;
};

FlagReport describe_flag(std::string_view flag);

/// An empty text has no items.
std::vector<std::string> split_at_commas(std::string_view text);

}  // namespace pith::cli

// The words of a command line, sorted into operands and the values of flags.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pith {

struct Flag {
  /// Returns the flag as the help shows it, such as "--threads N".
  std::string usage() const;
  /// Throws a usage error that says that `text` is no `noun` for this flag.
  [[noreturn]] void refuse(std::string_view text, std::string_view noun = "value") const;

  /// The name as users spell it, without the leading dashes.
  std::string_view name;
  /// The form of its value. A switch has none.
  std::string_view syntax;
  std::string_view help;
};

class Arguments {
 public:
  /// A hook that is given an unknown flag's name, and may throw a better error than the usual.
  using Objection = std::function<void(std::string_view name)>;

  /// Throws a usage error.
  Arguments(std::span<const Flag> flags, std::span<const std::string> words,
            const Objection& objection = {});

  /// Returns every value that a flag was given, in order. A bare switch is given "true".
  std::span<const std::string> values(std::string_view flag) const;
  bool has(std::string_view flag) const { return !values(flag).empty(); }

  std::vector<std::string> operands;

 private:
  std::map<std::string_view, std::vector<std::string>> values_;
};

/// Returns the items of comma-separated lists. An empty text has none.
std::vector<std::string> split_at_commas(std::span<const std::string> lists);

/// Splits a line as a shell would. Knows quotes of both kinds and backslashes, and expands nothing.
/// Throws a usage error.
std::vector<std::string> shell_words(std::string_view line);

/// Quotes a text, unless a shell would take it as it is.
std::string shell_word(const std::string& text);

}  // namespace pith

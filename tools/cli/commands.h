// The commands. Each throws an `Error` if it fails.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "converter/options/arguments.h"
#include "tools/report/report.h"

namespace pith::cli {

struct Command {
  /// Returns what follows its name, as "MODEL.pith -o DIR".
  std::string usage() const;
  /// Sorts the words that follow its name, and sets the flags' variables. Throws a usage error.
  Arguments parse(std::span<const std::string> words) const;

  std::string_view name;
  std::vector<std::string_view> operands;
  bool has_optional_operands = false;
  /// The flags that it is hardly ever run without.
  std::string_view main_flags;
  std::string_view summary;
  std::string_view example;
  std::vector<Flag> flags;
  Report (*run)(const Arguments& arguments);
};

std::span<const Command> commands();
const Command& find_command(std::string_view name);

Report convert_command(const Arguments& arguments);
Report verify_command(const Arguments& arguments);
Report check_command(const Arguments& arguments);
Report run_command(const Arguments& arguments);
Report bench_command(const Arguments& arguments);
Report inspect_command(const Arguments& arguments);
Report generate_command(const Arguments& arguments);
Report ops_command(const Arguments& arguments);
Report rules_command(const Arguments& arguments);
Report help_command(const Arguments& arguments);
Report version_command(const Arguments& arguments);

/// These show a command's help.
void print_text(const Command& command);
void to_json(Json& json, const Command& command);

/// Returns what --threads says, or throws a usage error.
size_t thread_count();

}  // namespace pith::cli

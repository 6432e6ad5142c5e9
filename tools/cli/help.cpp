// `pith help` and `pith version`.

#include <fmt/ranges.h>
#include <pith/pith.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "schema/file_layout.h"
#include "tools/cli/commands.h"
#include "tools/cli/flags.h"
#include "tools/report/text_layout.h"

namespace pith::cli {
namespace {

/// These two show all the commands: in brief, and as the manual's reference page.
struct Overview {};
struct Reference : Overview {};

struct Version {};

const Table exit_statuses = {
    {"0", "success"},       {"1", "a comparison or a budget failed"}, {"2", "wrong usage"},
    {"3", "invalid input"}, {"4", "valid but unsupported"},           {"5", "a system error"}};

std::string synopsis(const Command& command) {
  const std::string usage = command.usage();
  return fmt::format("pith {}{}{} [FLAGS]", command.name, usage.empty() ? "" : " ", usage);
}

void print_text(Overview) {
  print_line("Pith converts ONNX models into small files that phones map into memory and run.");
  Table rows;
  for (const Command& command : commands()) {
    rows.push_back({std::string(command.name), std::string(command.summary)});
  }
  print_section("Commands", rows);
  print_section("Exit status", exit_statuses);
  print_line("\n`pith help COMMAND` shows a command's flags, and an example.");
}

void print_text(Reference) {
  print_line("# Commands and flags\n\n`pith help --markdown` writes this page.\n");
  Table statuses = exit_statuses;
  statuses.insert(statuses.begin(), {"Exit status", "Means"});
  print_markdown(statuses);
  // A flag is explained where it first appears.
  std::vector<std::string_view> explained;
  for (const Command& command : commands()) {
    print_line("\n## {}\n\n`{}`\n\n{}\n\n```sh\n{}\n```", command.name, synopsis(command),
               command.summary, command.example);
    Table rows = {{"Flag", "Does"}};
    std::vector<std::string> repeated;
    for (const Flag& flag : command.flags) {
      if (std::ranges::count(explained, flag.name) > 0) {
        repeated.push_back(fmt::format("`--{}`", flag.name));
      } else {
        explained.push_back(flag.name);
        rows.push_back({fmt::format("`{}`", flag.usage()), std::string(flag.help)});
      }
    }
    if (rows.size() > 1) {
      print_line("");
      print_markdown(rows);
    }
    if (!repeated.empty()) print_line("\nAs above: {}.", fmt::join(repeated, ", "));
  }
}

void to_json(Json& json, Overview) {
  json = {{"commands", list_of(commands(), [](const Command& command) { return Json(command); })}};
}

void print_text(Version) {
  print_line("pith {} (file format {})", pith_version(), format::version);
}

void to_json(Json& json, Version) {
  json = {{"version", pith_version()}, {"format_version", format::version}};
}

}  // namespace

void print_text(const Command& command) {
  print_line("Usage: {}\n\n{}", synopsis(command), command.summary);
  Table flags;
  for (const Flag& flag : command.flags) flags.push_back({flag.usage(), std::string(flag.help)});
  print_section("Flags", flags);
  print_section("Example", {{std::string(command.example)}});
}

void to_json(Json& json, const Command& command) {
  const auto flag = [](const Flag& each) {
    return Json{{"usage", each.usage()}, {"description", each.help}};
  };
  json = {{"name", command.name},
          {"usage", command.usage()},
          {"summary", command.summary},
          {"example", command.example},
          {"flags", list_of(command.flags, flag)}};
}

Report help_command(const Arguments& arguments) {
  if (!arguments.operands.empty()) return find_command(arguments.operands[0]);
  return FLAGS_markdown ? Report(Reference()) : Report(Overview());
}

Report version_command(const Arguments&) { return Version(); }

}  // namespace pith::cli

#include "tools/cli/commands.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>

#include "converter/options/options.h"
#include "converter/pith/loading.h"
#include "optimizer/errors/suggestions.h"
#include "tools/cli/flags.h"
#include "tools/diff/diff.h"

namespace pith::cli {
namespace {

Report diff_command(const Arguments& arguments) {
  return diff(arguments.operands[0], arguments.operands[1], thread_count());
}

std::vector<Flag> with_json(std::initializer_list<std::vector<Flag>> lists) {
  std::vector<Flag> all;
  for (const std::vector<Flag>& list : lists) all.insert(all.end(), list.begin(), list.end());
  all.push_back(flags_named({"json"}).front());
  return all;
}

}  // namespace

size_t thread_count() {
  if (FLAGS_threads == "fast") return fast_core_count();
  char* end = nullptr;
  const long count = std::strtol(FLAGS_threads.c_str(), &end, 10);
  if (*end == '\0' && count >= 1 && count <= most_threads) return count;
  throw Error(ErrorKind::usage, "--threads must be from 1 to {}, or `fast`", most_threads);
}

std::span<const Command> commands() {
  static const Command table[] = {
      {.name = "convert",
       .operands = {"MODEL.onnx"},
       .main_flags = "-o OUT.pith",
       .summary = "Converts an ONNX model into a file for the device.",
       .example = "pith convert model.onnx -o model.pith --dim batch=1",
       .flags = with_json({flags_named({"output"}), conversion_flags(),
                           flags_named({"samples", "max-mb", "save-plan", "html", "verify"}),
                           verification_flags(),
                           flags_named({"threads", "depfile", "dump-ir", "hits"})}),
       .run = convert_command},
      {.name = "verify",
       .operands = {"MODEL.onnx", "MODEL.pith"},
       .summary = "Compares a converted file's answers with its source's, and traces a mismatch.",
       .example = "pith verify model.onnx model.pith --inputs test_data_set_0",
       .flags = with_json(
           {verification_flags(), flags_named({"shape", "dim", "set", "prepend", "append"})}),
       .run = verify_command},
      {.name = "check",
       .operands = {"MANIFEST.json"},
       .summary = "Converts and verifies a project's models, and holds them to their budgets.",
       .example = "pith check pith.json --junit report.xml",
       .flags = with_json({flags_named({"junit", "summary", "reference", "threads"})}),
       .run = check_command},
      {.name = "run",
       .operands = {"MODEL.pith"},
       .main_flags = "--inputs DIR -o DIR",
       .summary = "Runs a converted model once, and writes its outputs into a folder.",
       .example = "pith run model.pith --inputs inputs -o outputs",
       .flags = with_json({flags_named({"inputs", "output", "format", "threads"})}),
       .run = run_command},
      {.name = "bench",
       .operands = {"MODEL.pith"},
       .main_flags = "--inputs DIR",
       .summary = "Measures a converted model's loading time, latency and memory.",
       .example = "pith bench model.pith --inputs inputs --threads 2 --profile",
       .flags = with_json({flags_named({"inputs", "threads", "seconds", "profile"})}),
       .run = bench_command},
      {.name = "inspect",
       .operands = {"MODEL"},
       .summary =
           "Describes a converted or an ONNX file, and says whether the latter will convert.",
       .example = "pith inspect model.onnx --ir",
       .flags = with_json({flags_named({"ir", "html", "threads", "inputs"}), conversion_flags()}),
       .run = inspect_command},
      {.name = "diff",
       .operands = {"OLD", "NEW"},
       .summary = "Shows what changed between two converted files.",
       .example = "pith diff released.pith model.pith",
       .flags = with_json({flags_named({"threads"})}),
       .run = diff_command},
      {.name = "generate",
       .operands = {"MODEL.pith"},
       .main_flags = "-o DIR",
       .summary = "Writes a C header with a converted model's inputs and outputs, typed and named.",
       .example = "pith generate model.pith -o generated --name detector --embed",
       .flags = with_json({flags_named({"output", "name", "embed"})}),
       .run = generate_command},
      {.name = "ops",
       .summary = "Lists the ONNX operators that Pith imports, and those that it refuses.",
       .example = "pith ops --json",
       .flags = with_json({flags_named({"markdown"})}),
       .run = ops_command},
      {.name = "rules",
       .summary = "Lists the optimizer's rules.",
       .example = "pith rules",
       .flags = with_json({flags_named({"markdown"})}),
       .run = rules_command},
      {.name = "help",
       .operands = {"COMMAND"},
       .has_optional_operands = true,
       .summary = "Lists the commands, or one command's flags.",
       .example = "pith help convert",
       .flags = with_json({flags_named({"markdown"})}),
       .run = help_command},
      {.name = "version",
       .summary = "Prints Pith's version.",
       .example = "pith --version",
       .flags = with_json({}),
       .run = version_command},
  };
  return table;
}

const Command& find_command(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Command& command : commands()) names.push_back(command.name);
  return commands()[choose("command", name, names)];
}

std::string Command::usage() const {
  std::string text = fmt::to_string(fmt::join(operands, " "));
  if (has_optional_operands) text = "[" + text + "]";
  return main_flags.empty() ? text : fmt::format("{} {}", text, main_flags);
}

Arguments Command::parse(std::span<const std::string> words) const {
  Arguments arguments(flags, words, [&](std::string_view flag) {
    for (const Command& other : commands()) {
      if (std::ranges::count(other.flags, flag, &Flag::name) == 0) continue;
      throw Error(ErrorKind::usage, "--{} is a flag of `pith {}`, not of `pith {}`", flag,
                  other.name, name);
    }
  });
  store_flags(arguments);
  const std::vector<std::string>& given = arguments.operands;
  if (given.size() > operands.size()) {
    throw Error(ErrorKind::usage, "unexpected '{}'; the form is: pith {} {}",
                given[operands.size()], name, usage());
  }
  if (given.size() < operands.size() && !has_optional_operands) {
    throw Error(ErrorKind::usage, "{}; the form is: pith {} {}",
                given.empty() ? "no file is named" : "a second file is needed", name, usage());
  }
  return arguments;
}

}  // namespace pith::cli

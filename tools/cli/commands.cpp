#include "tools/cli/commands.h"

#include <pith/pith.h>

#include <algorithm>

#include "optimizer/errors/suggestions.h"
#include "schema/file_layout.h"
#include "tools/cli/conversion_flags.h"
#include "tools/cli/flags.h"
#include "tools/cli/verification_flags.h"

namespace pith::cli {
namespace {

Report ops_command(const Invocation&) {
  return OperatorsReport{operator_support(), FLAGS_markdown};
}

std::string_view name_of(Phase phase) {
  switch (phase) {
    case Phase::simplify: return "simplify";
    case Phase::fuse: return "fuse";
    case Phase::layout: return "layout";
    case Phase::lower: return "lower";
    case Phase::finish: break;
  }
  return "finish";
}

/// A tier's letter, and the strictest mode that allows it.
std::pair<std::string_view, Math> facts_of(Tier tier) {
  switch (tier) {
    case Tier::exact: return {"E", Math::exact};
    case Tier::rounding: return {"R", Math::safe};
    case Tier::signed_zero: return {"Z", Math::safe};
    case Tier::fast: break;
  }
  return {"F", Math::fast};
}

Report rules_command(const Invocation&) {
  RulesReport report;
  for (const Rule& rule : rule_table()) {
    const auto [tier, math] = facts_of(rule.tier);
    report.rules.push_back({rule.name, rule.summary, name_of(rule.phase), tier,
                            math_names[static_cast<size_t>(math)], rule.lowers});
  }
  return report;
}

Report help_command(const Invocation& invocation) {
  if (!invocation.operand().empty()) return describe(find_command(invocation.operand()));
  OverviewReport overview;
  for (const Command& command : commands()) overview.commands.push_back(describe(command));
  return overview;
}

Report version_command(const Invocation&) { return VersionReport{pith_version(), format::version}; }

std::vector<std::string_view> joined(std::initializer_list<std::vector<std::string_view>> lists) {
  std::vector<std::string_view> all;
  for (const auto& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

}  // namespace

std::span<const Command> commands() {
  static const Command table[] = {
      {.name = "convert",
       .usage = "MODEL.onnx -o OUT.pith",
       .summary = "Converts an ONNX model into a file for the device.",
       .example = "pith convert model.onnx -o model.pith --dim batch=1",
       .flags = joined({{"output"},
                        conversion_flags(),
                        {"samples", "max-mb", "save-plan", "verify"},
                        verification_flags(),
                        {"depfile", "dump-ir", "hits"}}),
       .run = convert_command},
      {.name = "verify",
       .usage = "MODEL.onnx MODEL.pith",
       .summary = "Compares a converted file's answers with its source's, and traces a mismatch.",
       .example = "pith verify model.onnx model.pith --inputs test_data_set_0",
       .flags = joined({verification_flags(), {"shape", "dim", "set", "prepend", "append"}}),
       .run = verify_command},
      {.name = "check",
       .usage = "MANIFEST.json",
       .summary = "Converts and verifies a project's models, and holds them to their budgets.",
       .example = "pith check pith.json --junit report.xml",
       .flags = {"junit", "summary", "reference"},
       .run = check_command},
      {.name = "run",
       .usage = "MODEL.pith --inputs DIR -o DIR",
       .summary = "Runs a converted model once, and writes its outputs into a folder.",
       .example = "pith run model.pith --inputs inputs -o outputs",
       .flags = {"inputs", "output", "format", "threads"},
       .run = run_command},
      {.name = "bench",
       .usage = "MODEL.pith --inputs DIR",
       .summary = "Measures a converted model's loading time, latency and memory.",
       .example = "pith bench model.pith --inputs inputs --threads 2 --profile",
       .flags = {"inputs", "threads", "seconds", "profile"},
       .run = bench_command},
      {.name = "inspect",
       .usage = "MODEL",
       .summary = "Describes a .pith or an ONNX file, and says whether the latter will convert.",
       .example = "pith inspect model.onnx --ir",
       .flags = joined({{"ir", "html"}, conversion_flags()}),
       .run = inspect_command},
      {.name = "diff",
       .usage = "OLD NEW",
       .summary = "Shows what changed between two converted files.",
       .example = "pith diff released.pith model.pith",
       .run = diff_command},
      {.name = "generate",
       .usage = "MODEL.pith -o DIR",
       .summary = "Writes a C header with a converted model's inputs and outputs, typed and named.",
       .example = "pith generate model.pith -o generated --name detector --embed",
       .flags = {"output", "name", "embed"},
       .run = generate_command},
      {.name = "ops",
       .summary = "Lists the ONNX operators that Pith imports, and those that it refuses.",
       .example = "pith ops --json",
       .flags = {"markdown"},
       .run = ops_command},
      {.name = "rules",
       .summary = "Lists the optimizer's rules.",
       .example = "pith rules",
       .run = rules_command},
      {.name = "help",
       .usage = "[COMMAND]",
       .summary = "Lists the commands, or one command's flags.",
       .example = "pith help convert",
       .run = help_command},
      {.name = "version",
       .summary = "Prints Pith's version.",
       .example = "pith --version",
       .run = version_command},
  };
  return table;
}

const Command& find_command(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Command& command : commands()) names.push_back(command.name);
  return commands()[choose("command", name, names)];
}

CommandReport describe(const Command& command) {
  CommandReport report = {command.name, command.usage, command.summary, command.example};
  for (const std::string_view flag : command.flags) report.flags.push_back(describe_flag(flag));
  report.flags.push_back(describe_flag("json"));
  return report;
}

}  // namespace pith::cli

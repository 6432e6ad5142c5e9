// `pith ops`.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "converter/onnx/importer_table.h"
#include "tools/cli/commands.h"
#include "tools/cli/flags.h"
#include "tools/report/text_layout.h"

namespace pith::cli {
namespace {

struct OperatorsReport {
  std::vector<OperatorSupport> operators;
  bool markdown = false;
};

std::string opsets_text(const OperatorSupport& row) {
  if (row.last_opset <= row.first_opset) return std::to_string(row.first_opset);
  return fmt::format("{}-{}", row.first_opset, row.last_opset);
}

std::string note_on(const OperatorSupport& row) {
  switch (row.way) {
    case OperatorSupport::Way::function_body: return "through ONNX's function body";
    case OperatorSupport::Way::refused: return "refused: " + row.refusal;
    case OperatorSupport::Way::importer: break;
  }
  return "";
}

void print_text(const OperatorsReport& report) {
  std::map<std::string_view, Table> domains;
  for (const OperatorSupport& row : report.operators) {
    domains[row.domain].push_back({row.name, opsets_text(row), note_on(row)});
  }
  const auto refused =
      std::ranges::count(report.operators, OperatorSupport::Way::refused, &OperatorSupport::way);
  if (report.markdown) print_line("# Operators\n\n`pith ops --markdown` writes this page.");
  print_line("Pith imports {} ONNX operators, and refuses {} by name.",
             std::ssize(report.operators) - refused, refused);
  print_line("With `--allow-custom`, an app may supply any that is not listed.");
  for (auto& [domain, rows] : domains) {
    if (report.markdown) {
      print_line("\n## {}\n", domain);
      rows.insert(rows.begin(), {"Operator", "Opsets", "Note"});
      print_markdown(rows);
    } else {
      print_section(domain, rows);
    }
  }
}

void to_json(Json& json, const OperatorsReport& report) {
  const auto row = [](const OperatorSupport& each) {
    Json entry = {{"domain", each.domain},
                  {"name", each.name},
                  {"first_opset", each.first_opset},
                  {"last_opset", each.last_opset},
                  {"supported", each.way != OperatorSupport::Way::refused}};
    if (!each.refusal.empty()) entry["refusal"] = each.refusal;
    return entry;
  };
  json = {{"operators", list_of(report.operators, row)}};
}

}  // namespace

Report ops_command(const Arguments&) { return OperatorsReport{operator_support(), FLAGS_markdown}; }

}  // namespace pith::cli

// The reports for people.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "tools/cli/reports.h"
#include "tools/report/text_layout.h"
#include "tools/tensors/sessions.h"

namespace pith::cli {
namespace {

std::string working_memory_text(const PithModelReport& model) {
  if (!model.working_memory) return "depends on the inputs' shapes";
  const auto [bytes, is_lower_bound, is_at_largest_sizes] = *model.working_memory;
  return (is_lower_bound ? "at least " : "") + bytes_text(bytes) +
         (is_at_largest_sizes ? " at the largest sizes" : "");
}

int64_t total(const auto& counts) {
  int64_t sum = 0;
  for (const auto& [name, count] : counts) sum += count;
  return sum;
}

/// The most frequent first.
void print_counts(std::string_view title, const auto& counts) {
  std::vector<std::pair<std::string, int64_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
  Table table;
  for (const auto& [name, count] : sorted) table.push_back({fmt::format("{:5}", count), name});
  print_section(fmt::format("{} ({})", title, total(counts)), table);
}

void print_ports(std::string_view title, const std::vector<PortReport>& ports) {
  Table table;
  for (const PortReport& port : ports) {
    std::vector<std::string> notes;
    if (port.has_default) notes.emplace_back("has a default");
    if (port.labels) notes.push_back(labels_text(*port.labels));
    table.push_back({port.name, port.type, fmt::to_string(fmt::join(notes, "; "))});
  }
  print_section(title, table);
}

/// A cache has two rows for each layer, which say much the same.
void print_some(std::string_view title, Table rows) {
  constexpr size_t most_rows = 8;
  const size_t hidden = rows.size() - std::min(rows.size(), most_rows);
  rows.resize(rows.size() - hidden);
  print_section(title, rows);
  if (hidden > 0) print_line("  and {} more, which --json lists", hidden);
}

void print_demands(const std::vector<DemandReport>& demands) {
  Table rows;
  for (const auto& [condition, origin] : demands) rows.push_back({condition, origin});
  print_some("The inputs' sizes must be such that", rows);
}

void print_states(const std::vector<StateReport>& states) {
  Table rows;
  for (const auto& [output, input, start, axis] : states) {
    rows.push_back({output, "-> " + input, "starts as " + start,
                    axis ? fmt::format("grows in place along axis {}", *axis) : ""});
  }
  print_some("State", rows);
}

void print_widths(const std::vector<WeightReport>& weights) {
  std::map<std::string, int64_t> counts;
  for (const WeightReport& tensor : weights) ++counts[to_string(tensor.width)];
  print_counts("Weight tensors", counts);
}

/// What it takes to run: memory in Pith's runtime, and in LiteRT operators outside the delegates.
Table demands(const PithModelReport& model) {
  if (model.fallbacks.empty()) return {{"working memory", working_memory_text(model)}};
  Table rows;
  for (const auto& [delegate, fallbacks] : std::views::reverse(model.fallbacks)) {
    int64_t left = 0;
    for (const litert::Fallback& each : fallbacks) left += each.count;
    rows.push_back(
        {fmt::format("on {}", delegate),
         fmt::format("{} of {} operators{}", total(model.operators) - left, total(model.operators),
                     delegate == "gpu" ? ", by rules read from its source and not run" : "")});
  }
  return rows;
}

void print_fallbacks(const PithModelReport& model) {
  for (const auto& [delegate, fallbacks] : std::views::reverse(model.fallbacks)) {
    Table rows;
    for (const litert::Fallback& each : fallbacks) {
      rows.push_back(
          {std::to_string(each.count), std::string(each.name), each.reason, excerpt(each.first)});
    }
    print_section(fmt::format("Not on {}", delegate), rows);
  }
}

Table joined(Table rows, const Table& more) {
  rows.insert(rows.end(), more.begin(), more.end());
  return rows;
}

std::vector<std::string> work_cells(const BenchReport::Work& work, double total_ms) {
  const auto rate = [&](uint64_t amount, std::string_view unit) {
    const bool known = amount > 0 && work.ms > 0;
    return known ? fmt::format("{:6.1f} {}", static_cast<double>(amount) / work.ms / 1e6, unit)
                 : "";
  };
  return {work.name, fmt::format("{:9.3f} ms", work.ms),
          fmt::format("{:5.1f}%", total_ms > 0 ? 100 * work.ms / total_ms : 0),
          rate(2 * work.multiply_adds, "GFLOP/s"), rate(work.bytes, "GB/s")};
}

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

void print_markdown(std::string_view domain, const Table& rows) {
  print_line("\n## {}\n\n| Operator | Opsets | Note |\n|---|---|---|", domain);
  for (const auto& row : rows) print_line("| {} |", fmt::join(row, " | "));
}

}  // namespace

void print_text(const ConversionReport& report) {
  const ImportReport& source = report.conversion.source;
  const PithModelReport& model = report.model;
  print_line("Wrote {} in {} s", model.path, fmt::format("{:.2f}", report.conversion.time.count()));
  print_table(joined(
      {
          {"operators", fmt::format("{} -> {}", total(source.operators), total(model.operators))},
          {"size", fmt::format("{} -> {}", bytes_text(source.bytes), bytes_text(model.bytes))},
      },
      demands(model)));
  print_states(model.states);
  print_widths(report.conversion.weights);
  if (report.list_hits) print_counts("Rewrites", report.conversion.rule_hits);
}

void print_text(const PithModelReport& model) {
  print_line("{}", model.path);
  Table facts = joined({{"size", bytes_text(model.bytes)}}, demands(model));
  facts.push_back({"converted by",
                   fmt::format("pith {} {}", model.converter_version, model.converter_options)});
  print_table(facts);
  print_ports("Inputs", model.inputs);
  print_ports("Outputs", model.outputs);
  print_demands(model.demands);
  print_states(model.states);
  print_counts("Operators", model.operators);
  print_fallbacks(model);
  Table metadata;
  for (const auto& [key, value] : model.metadata) metadata.push_back({key, excerpt(value)});
  print_section("Metadata", metadata);
}

void print_text(const OnnxModelReport& model) {
  const ImportReport& source = model.source;
  std::vector<std::string> opsets;
  for (const auto& [domain, version] : source.opsets) {
    opsets.push_back(fmt::format("{} {}", domain, version));
  }
  print_line("{}", model.path);
  print_table(
      {{"size", bytes_text(source.bytes)}, {"opsets", fmt::to_string(fmt::join(opsets, ", "))}});
  print_ports("Inputs", describe(source.inputs, source.labels.inputs));
  print_ports("Outputs", describe(source.outputs, source.labels.outputs));
  print_demands(model.demands);
  Table states;
  for (const auto& [output, input] : model.likely_states) states.push_back({output, "-> " + input});
  print_some("Likely state, which --state auto carries from run to run", states);
  print_counts("Operators", source.operators);
  print_counts("Operators after conversion", model.converted_operators);
  Table weights;
  for (const auto& [name, reader, shape, width, note] : model.weights) {
    weights.push_back({name, to_string(shape), to_string(width), reader, note});
  }
  print_section("Weights", weights);
  if (!model.ir.empty()) print_lines("\n" + model.ir);
  print_line("\nThe model {}.", source.problems.empty() ? "will convert" : "will not convert");
}

void print_text(const RunReport& report) {
  Table table;
  for (const RunReport::Output& output : report.outputs) {
    table.push_back({output.name, output.type, "-> " + output.file});
  }
  print_table(table, "");
}

void print_text(const GenerateReport& report) {
  for (const std::string& file : report.files) print_line("Wrote {}", file);
}

void print_text(const BenchReport& report) {
  Table figures = {
      {"load", fmt::format("{:9.3f} ms", report.load_ms)},
      {"first answer", fmt::format("{:9.3f} ms", report.first_answer_ms)},
      {"run", fmt::format("{:9.3f} ms", report.run_ms),
       fmt::format("median of {} on {} thread{}; the fastest took {:.3f} ms", report.runs,
                   report.threads, report.threads == 1 ? "" : "s", report.fastest_ms)},
  };
  if (report.private_mb && report.mapped_mb) {
    figures.push_back({"private memory", fmt::format("{:9.1f} MiB", *report.private_mb),
                       fmt::format("and {:.1f} MiB of mapped files", *report.mapped_mb)});
  }
  print_table(figures, "");

  double total_ms = 0;
  Table operators;
  for (const BenchReport::Work& work : report.profile) total_ms += work.ms;
  for (const BenchReport::Work& work : report.profile) {
    operators.push_back(work_cells(work, total_ms));
    operators.back().push_back(fmt::format("{:6} calls", work.calls));
  }
  print_section("One run, by operator", operators);

  constexpr size_t most_nodes = 10;
  std::vector<BenchReport::Node> slowest = report.nodes;
  std::ranges::stable_sort(slowest, std::greater(), &BenchReport::Node::ms);
  slowest.resize(std::min(slowest.size(), most_nodes));
  Table nodes;
  for (const BenchReport::Node& node : slowest) {
    nodes.push_back(work_cells(node, total_ms));
    nodes.back().insert(nodes.back().end(), {node.shapes, node.origin});
  }
  print_section("The slowest nodes", nodes);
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
  for (const auto& [domain, rows] : domains) {
    (report.markdown ? print_markdown : print_section)(domain, rows);
  }
}

void print_text(const RulesReport& report) {
  Table table = {{"rule", "phase", "tier", "rewrite"}};
  for (const RulesReport::Row& rule : report.rules) {
    std::string summary(rule.summary);
    if (!rule.lowers.empty()) summary += fmt::format("  (--lower {})", fmt::join(rule.lowers, ","));
    table.push_back(
        {std::string(rule.name), std::string(rule.phase), std::string(rule.tier), summary});
  }
  print_table(table, "");
  print_section("A tier says what a rule may change in a result:",
                {{"E", "nothing but a NaN's payload", "always allowed"},
                 {"R", "rounding", "--math safe, the default, and fast"},
                 {"Z", "the sign of a zero", "--math safe and fast"},
                 {"F", "NaN, Inf, overflow and cancellation", "--math fast"}});
}

void print_text(const CommandReport& command) {
  print_line("Usage: pith {}{}{} [FLAGS]\n\n{}", command.name, command.usage.empty() ? "" : " ",
             command.usage, command.summary);
  Table flags;
  for (const FlagReport& flag : command.flags) flags.push_back({flag.usage, flag.description});
  print_section("Flags", flags);
  print_section("Example", {{std::string(command.example)}});
}

void print_text(const OverviewReport& overview) {
  print_line("Pith converts ONNX models into small files that phones map into memory and run.");
  Table commands;
  for (const CommandReport& command : overview.commands) {
    commands.push_back({std::string(command.name), std::string(command.summary)});
  }
  print_section("Commands", commands);
  print_section("Exit status", {{"0", "success"},
                                {"1", "a comparison or a budget failed"},
                                {"2", "wrong usage"},
                                {"3", "invalid input"},
                                {"4", "valid but unsupported"},
                                {"5", "a system error"}});
  print_line("\n`pith help COMMAND` shows a command's flags, and an example.");
}

void print_text(const VersionReport& report) {
  print_line("pith {} (file format {})", report.version, report.format_version);
}

}  // namespace pith::cli

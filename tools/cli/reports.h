// What the commands that convert, describe and run one model find out, and the help.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "converter/convert.h"
#include "converter/litert/delegates.h"
#include "converter/onnx/importer_table.h"
#include "tools/report/report.h"

namespace pith::cli {

struct PortReport {
  std::string name;
  /// As "f32[batch,3]".
  std::string type;
  bool has_default = false;
  std::optional<Labels> labels;
};

struct WorkingMemory {
  uint64_t bytes = 0;
  /// Where control flow or the data decide the rest.
  bool is_lower_bound = false;
  /// Where inputs have ranges.
  bool is_at_largest_sizes = false;
};

struct DemandReport {
  /// As "x[2] is at least 7".
  std::string condition;
  /// A node that needs it, or nothing.
  std::string origin;
};

struct StateReport {
  std::string output;
  std::string input;
  std::string start;
  std::optional<int> growing_axis;
};

/// A converted file, of either format.
struct PithModelReport {
  std::string path;
  uint64_t bytes = 0;
  std::vector<PortReport> inputs;
  std::vector<PortReport> outputs;
  OperatorCounts operators;
  /// Nothing where it depends on the inputs' shapes.
  std::optional<WorkingMemory> working_memory;
  std::map<std::string, std::string> metadata;
  std::string converter_version;
  std::string converter_options;
  std::vector<DemandReport> demands;
  std::vector<StateReport> states;
  /// Only for LiteRT: what each delegate would leave to the plain kernels.
  std::map<std::string_view, std::vector<litert::Fallback>> fallbacks;
};

struct OnnxModelReport {
  std::string path;
  ImportReport source;
  /// The rest is empty if the model does not convert.
  OperatorCounts converted_operators;
  std::string ir;
  std::vector<WeightReport> weights;
  /// Outputs, each with the input that it probably feeds.
  std::vector<std::pair<std::string, std::string>> likely_states;
  std::vector<DemandReport> demands;
};

struct ConversionReport {
  ConvertReport conversion;
  PithModelReport model;
  bool list_hits = false;
};

struct RunReport {
  struct Output {
    std::string name;
    std::string type;
    /// Which message a .pb file holds: "tensor", "sequence" or "optional".
    std::string_view container;
    std::string file;
  };

  std::vector<Output> outputs;
};

struct BenchReport {
  /// What a node, or all the nodes of an operator, do in one run.
  struct Work {
    std::string name;
    uint64_t calls = 0;
    uint64_t multiply_adds = 0;
    uint64_t bytes = 0;
    /// Each node's shortest time in any profiled run.
    double ms = 0;
  };
  struct Node : Work {
    std::string origin;
    std::string shapes;
  };

  int threads = 1;
  /// Until there is a session.
  double load_ms = 0;
  /// From the same start until the first run has ended.
  double first_answer_ms = 0;
  /// How many MiB anonymous memory grew in that time, where the system tells.
  std::optional<double> private_mb;
  /// Likewise the resident pages of files, which the system can take back at any time.
  std::optional<double> mapped_mb;
  /// The median of the later runs.
  double run_ms = 0;
  double fastest_ms = 0;
  size_t runs = 0;
  /// The slowest first.
  std::vector<Work> profile;
  /// In the model's order.
  std::vector<Node> nodes;
};

struct GenerateReport {
  std::vector<std::string> files;
};

struct OperatorsReport {
  std::vector<OperatorSupport> operators;
  bool markdown = false;
};

struct RulesReport {
  struct Row {
    std::string_view name;
    std::string_view summary;
    std::string_view phase;
    std::string_view tier;
    /// The strictest `--math` under which it runs.
    std::string_view math;
    std::vector<std::string_view> lowers;
  };

  std::vector<Row> rules;
};

struct FlagReport {
  /// As "--threads N".
  std::string usage;
  std::string description;
};

struct CommandReport {
  std::string_view name;
  std::string_view usage;
  std::string_view summary;
  std::string_view example;
  std::vector<FlagReport> flags;
};

struct OverviewReport {
  std::vector<CommandReport> commands;
};

struct VersionReport {
  std::string_view version;
  uint32_t format_version = 0;
};

void print_text(const ConversionReport& report);
void print_text(const PithModelReport& model);
void print_text(const OnnxModelReport& model);
void print_text(const RunReport& report);
void print_text(const BenchReport& report);
void print_text(const GenerateReport& report);
void print_text(const OperatorsReport& report);
void print_text(const RulesReport& report);
void print_text(const CommandReport& command);
void print_text(const OverviewReport& overview);
void print_text(const VersionReport& report);

/// Adds "labels" and "label_kind" to a port's object, if it has any.
void add_labels(Json& port, const std::optional<Labels>& labels);

void to_json(Json& json, const ConversionReport& report);
void to_json(Json& json, const PithModelReport& model);
void to_json(Json& json, const OnnxModelReport& model);
void to_json(Json& json, const RunReport& report);
void to_json(Json& json, const BenchReport& report);
void to_json(Json& json, const GenerateReport& report);
void to_json(Json& json, const OperatorsReport& report);
void to_json(Json& json, const RulesReport& report);
void to_json(Json& json, const CommandReport& command);
void to_json(Json& json, const OverviewReport& overview);
void to_json(Json& json, const VersionReport& report);

}  // namespace pith::cli

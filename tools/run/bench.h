// Measures a converted model's loading time, latency and memory.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tools/report/report.h"

namespace pith {

struct BenchRequest {
  std::filesystem::path model;
  /// These are as `Inputs` takes them.
  std::filesystem::path inputs;
  size_t threads = 1;
  /// How long to go on timing, after five runs.
  double seconds = 1;
  bool profile = false;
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

  size_t threads = 1;
  /// The time until there is a session.
  double load_ms = 0;
  /// The time from the same start until the first run has ended.
  double first_answer_ms = 0;
  /// How many MiB anonymous memory grew in that time, where the system tells.
  std::optional<double> private_mb;
  /// How many MiB the resident pages of files grew. The system can take those back at any time.
  std::optional<double> mapped_mb;
  /// The median of the later runs.
  double run_ms = 0;
  double fastest_ms = 0;
  size_t runs = 0;
  /// The operators, the slowest first.
  std::vector<Work> profile;
  /// The nodes, in the model's order.
  std::vector<Node> nodes;
};

/// Throws an `Error`.
BenchReport bench(const BenchRequest& request);

void print_text(const BenchReport& report);
void to_json(Json& json, const BenchReport& report);

}  // namespace pith

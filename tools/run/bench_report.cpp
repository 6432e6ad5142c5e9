// Shows what `bench` has measured.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "tools/report/text_layout.h"
#include "tools/run/bench.h"

namespace pith {
namespace {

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

}  // namespace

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

void to_json(Json& json, const BenchReport& report) {
  const auto work = [](const BenchReport::Work& each) {
    return Json{{"operator", each.name},
                {"calls", each.calls},
                {"ms", each.ms},
                {"multiply_adds", each.multiply_adds},
                {"bytes", each.bytes}};
  };
  const auto node = [&](const BenchReport::Node& each) {
    Json entry = work(each);
    entry.update({{"origin", each.origin}, {"shapes", each.shapes}});
    return entry;
  };
  json = {
      {"load_ms", report.load_ms},
      {"first_answer_ms", report.first_answer_ms},
      {"run_ms", report.run_ms},
      {"private_mb", report.private_mb},
      {"mapped_mb", report.mapped_mb},
      {"fastest_ms", report.fastest_ms},
      {"runs", report.runs},
      {"threads", report.threads},
      {"profile", list_of(report.profile, work)},
      {"nodes", list_of(report.nodes, node)},
  };
}

}  // namespace pith

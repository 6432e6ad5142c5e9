#include "tools/run/bench.h"

#include <algorithm>
#include <chrono>
#include <fstream>
#include <map>
#include <ranges>

#include "converter/pith/loading.h"
#include "tools/tensors/inputs.h"

namespace pith {
namespace {

double time_ms(FunctionRef<void()> work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

/// Returns one of the process's amounts of memory. Only Linux tells.
std::optional<double> resident_mib(std::string_view field) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (double kib = 0; word == field && status >> kib) return kib / 1024;
  }
  return std::nullopt;
}

/// Adds up how much such an amount grows during some steps.
struct Growth {
  void add(FunctionRef<void()> step) {
    const std::optional<double> before = resident_mib(field);
    step();
    if (before) mib = mib.value_or(0) + resident_mib(field).value_or(*before) - *before;
  }

  std::string_view field;
  std::optional<double> mib = {};
};

/// Adds up the time and the memory that some steps take.
struct Cost {
  void add(FunctionRef<void()> step) {
    anonymous.add([&] { mapped.add([&] { ms += time_ms(step); }); });
  }

  double ms = 0;
  Growth anonymous{"RssAnon:"};
  Growth mapped{"RssFile:"};
};

void run(Session& session) { require(session.run(), "the run failed"); }

/// Repeats a step for some seconds, each time from the same state, and returns the sorted times.
std::vector<double> time_repeats(Session& session, const Inputs& inputs, double seconds,
                                 FunctionRef<void()> step) {
  constexpr size_t least_repeats = 5;
  std::vector<double> times;
  for (double total = 0; times.size() < least_repeats || total < seconds * 1e3;) {
    inputs.set_on(session);
    total += times.emplace_back(time_ms(step));
  }
  std::ranges::sort(times);
  return times;
}

using Nodes = std::map<size_t, BenchReport::Node>;

void record(void* nodes, const pith_profile_event* event) {
  BenchReport::Node& node = (*static_cast<Nodes*>(nodes))[event->node];
  if (node.calls++ == 0) {
    node.name = event->operator_name;
    node.origin = event->origin;
    node.shapes = event->shapes;
  }
  node.multiply_adds += event->multiply_adds;
  node.bytes += event->bytes;
  node.ms += static_cast<double>(event->nanoseconds) / 1e6;
}

/// Uses a session of its own, since reading the clock around each kernel slows a run.
std::vector<BenchReport::Node> profile_nodes(const Model& model, const Inputs& inputs,
                                             const BenchRequest& request) {
  Nodes latest;
  Nodes fastest;
  Session session =
      create_session(model, {.threads = request.threads, .profiler = record, .user_data = &latest});
  inputs.set_on(session);
  run(session);
  time_repeats(session, inputs, request.seconds, [&] {
    latest.clear();
    run(session);
    for (const auto& [index, node] : latest) {
      BenchReport::Node& best = fastest.try_emplace(index, node).first->second;
      best.ms = std::min(best.ms, node.ms);
    }
  });
  const auto nodes = std::views::values(fastest);
  return {nodes.begin(), nodes.end()};
}

std::vector<BenchReport::Work> sum_by_operator(const std::vector<BenchReport::Node>& nodes) {
  std::vector<BenchReport::Work> totals;
  for (const BenchReport::Node& node : nodes) {
    auto total = std::ranges::find(totals, node.name, &BenchReport::Work::name);
    if (total == totals.end()) total = totals.insert(total, {node.name});
    total->calls += node.calls;
    total->multiply_adds += node.multiply_adds;
    total->bytes += node.bytes;
    total->ms += node.ms;
  }
  std::ranges::sort(totals, std::greater(), &BenchReport::Work::ms);
  return totals;
}

}  // namespace

BenchReport bench(const BenchRequest& request) {
  BenchReport report = {.threads = request.threads};
  Model model;
  Session session;

  Cost cost;
  cost.add([&] {
    model = load_model(request.model);
    session = create_session(model, {.threads = request.threads});
  });
  report.load_ms = cost.ms;
  const Inputs inputs(model, request.inputs);  // Reading their files is no cost of the model's.
  cost.add([&] {
    inputs.set_on(session);
    run(session);
  });
  report.first_answer_ms = cost.ms;
  report.private_mb = cost.anonymous.mib;
  report.mapped_mb = cost.mapped.mib;

  const std::vector<double> times =
      time_repeats(session, inputs, request.seconds, [&] { run(session); });
  report.runs = times.size();
  report.run_ms = (times[times.size() / 2] + times[(times.size() - 1) / 2]) / 2;
  report.fastest_ms = times.front();
  if (request.profile) report.nodes = profile_nodes(model, inputs, request);
  report.profile = sum_by_operator(report.nodes);
  return report;
}

}  // namespace pith

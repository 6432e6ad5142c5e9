// `pith bench`.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <fstream>

#include "tools/cli/commands.h"
#include "tools/cli/flags.h"
#include "tools/cli/inputs.h"
#include "tools/cli/loaded_model.h"

namespace pith::cli {
namespace {

double time_ms(FunctionRef<void()> work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

/// Resident memory that no file backs. Only Linux tells.
std::optional<double> private_mib() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (double kib = 0; word == "RssAnon:" && status >> kib) return kib / 1024;
  }
  return std::nullopt;
}

/// Adds up the time and the private memory that some steps take.
struct Cost {
  void add(FunctionRef<void()> step) {
    const std::optional<double> before = private_mib();
    ms += time_ms(step);
    if (before) mib = mib.value_or(0) + private_mib().value_or(*before) - *before;
  }

  double ms = 0;
  std::optional<double> mib;
};

void run(Session& session) { require(session.run(), "the run failed"); }

/// Sorted.
std::vector<double> time_runs(Session& session) {
  constexpr size_t least_runs = 5;
  std::vector<double> times;
  for (double total = 0; times.size() < least_runs || total < FLAGS_seconds * 1e3;) {
    total += times.emplace_back(time_ms([&] { run(session); }));
  }
  std::ranges::sort(times);
  return times;
}

/// In a session of its own, since reading the clock around each kernel slows a run.
std::vector<BenchReport::Operator> profile(const Model& model, const Inputs& inputs) {
  using Totals = std::map<std::string_view, BenchReport::Operator>;
  Totals totals;
  const pith_profiler record = [](void* user_data, const pith_profile_event* event) {
    BenchReport::Operator& total = (*static_cast<Totals*>(user_data))[event->operator_name];
    total.calls += 1;
    total.ms += static_cast<double>(event->nanoseconds) / 1e6;
  };
  Session session = create_session(model, {.profiler = record, .user_data = &totals});
  inputs.set_on(session);
  run(session);
  totals.clear();
  const auto runs = static_cast<double>(time_runs(session).size());

  std::vector<BenchReport::Operator> means;
  for (const auto& [name, total] : totals) {
    means.push_back({std::string(name), total.calls / runs, total.ms / runs});
  }
  std::ranges::sort(means, std::greater(), &BenchReport::Operator::ms);
  return means;
}

}  // namespace

Report bench_command(const Invocation& invocation) {
  if (!std::isfinite(FLAGS_seconds) || FLAGS_seconds < 0) {
    throw Error(ErrorKind::usage, "--seconds must be a number that is not negative");
  }
  BenchReport report = {.threads = FLAGS_threads};
  Model model;
  std::optional<Inputs> inputs;
  Session session;

  Cost cost;
  cost.add([&] {
    model = load_model(invocation.operand());
    session = create_session(model);
  });
  report.load_ms = cost.ms;
  inputs.emplace(model, FLAGS_inputs);  // Reading the inputs' files is no cost of the model's.
  cost.add([&] {
    inputs->set_on(session);
    run(session);
  });
  report.first_answer_ms = cost.ms;
  report.private_mb = cost.mib;

  const std::vector<double> times = time_runs(session);
  report.runs = times.size();
  report.run_ms = (times[times.size() / 2] + times[(times.size() - 1) / 2]) / 2;
  report.fastest_ms = times.front();
  if (FLAGS_profile) report.profile = profile(model, *inputs);
  return report;
}

}  // namespace pith::cli

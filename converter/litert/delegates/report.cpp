#include "converter/litert/delegates/report.h"

#include <algorithm>
#include <functional>

#include "converter/litert/delegates/gpu.h"
#include "converter/litert/delegates/partitions.h"
#include "converter/litert/delegates/xnnpack.h"

namespace pith::litert {
namespace {

using Report = StoredModel::Delegate;
using Outcome = Verdict::Outcome;

/// Counts the operator with the others of its kind and reason.
void note(std::vector<StoredModel::Fallback>& groups, const Operator& op, const Subgraph& graph,
          const std::string& reason) {
  const std::string_view name = info(op.builtin).name;
  auto group = std::ranges::find_if(groups, [&](const StoredModel::Fallback& each) {
    return each.name == name && each.reason == reason;
  });
  if (group == groups.end()) {
    group =
        groups.insert(group, {name, reason, 0, op.outputs.empty() ? "" : graph.output(op).name});
  }
  ++group->count;
}

void add_xnnpack(Report& report, const Dataflow& flow) {
  std::vector<bool> is_taken;
  for (const Operator& op : flow.graph().operators) {
    const std::string reason = why_xnnpack_leaves(op, flow);
    is_taken.push_back(reason.empty());
    if (!reason.empty()) note(report.fallbacks, op, flow.graph(), reason);
  }
  for (const Partition& partition : partitions(flow.graph(), is_taken)) {
    report.partitions.push_back(std::ssize(partition));
  }
}

/// The DEQUANTIZE operators of constant halves join the delegate only if all others do.
void admit_halves(std::vector<Verdict>& verdicts, const Dataflow& flow) {
  std::vector<Verdict*> widenings;
  for (size_t index = 0; index < verdicts.size(); ++index) {
    const Operator& op = flow.graph().operators[index];
    if (verdicts[index].is_picked()) continue;
    if (op.outputs.empty() || !is_read_as_halves(op.outputs[0], flow)) return;
    widenings.push_back(&verdicts[index]);
  }
  for (Verdict* verdict : widenings) *verdict = {};
}

/// Each subgraph has a largest partition of its own.
void add_gpu(Report& report, const Dataflow& flow) {
  const Subgraph& graph = flow.graph();
  std::vector<Verdict> verdicts;
  for (const Operator& op : graph.operators) verdicts.push_back(verdict_on_gpu(op, flow));
  admit_halves(verdicts, flow);

  std::vector<bool> is_picked;
  for (const Verdict& verdict : verdicts) is_picked.push_back(verdict.is_picked());
  const std::vector<Partition> all = partitions(graph, is_picked);
  const auto largest = std::ranges::max_element(all, {}, &Partition::size);
  for (const Partition& partition : all) {
    report.partitions.push_back(std::ssize(partition));
    if (&partition == &*largest) continue;
    for (const size_t index : partition) {
      verdicts[index] = {Outcome::is_left, "it lies outside the largest partition"};
    }
  }

  for (size_t index = 0; index < verdicts.size(); ++index) {
    const Operator& op = graph.operators[index];
    const auto& [outcome, reason] = verdicts[index];
    if (outcome == Outcome::is_left) {
      note(report.fallbacks, op, graph, reason);
    } else if (outcome != Outcome::runs) {
      note(outcome == Outcome::fails ? report.failures : report.misreadings, op, graph, reason);
    }
  }
}

/// LiteRT turns the delegate down for these before it has seen any operator.
void add_late_sizes(Report& report, const Subgraph& graph) {
  for (const Operator& op : graph.operators) {
    if (!sizes_result_late(op, graph)) continue;
    note(report.failures, op, graph, "the size of its result is known only as it runs");
  }
}

void leave_all(Report& report, const Subgraph& graph) {
  for (const Operator& op : graph.operators) {
    note(report.fallbacks, op, graph, "its sizes are dynamic; fix them with --shape or --dim");
  }
}

}  // namespace

std::vector<StoredModel::Delegate> report_delegates(const TfliteModel& model) {
  Report xnnpack = {.name = delegate_names[0]};
  Report gpu = {.name = delegate_names[1], .is_predicted = true, .runs_one_partition = true};
  const bool is_open = has_open_inputs(model);
  const bool is_late = has_late_sizes(model);
  for (const Subgraph& graph : model.subgraphs) {
    const Dataflow flow(graph);
    add_xnnpack(xnnpack, flow);
    if (is_open) {
      leave_all(gpu, graph);
    } else if (is_late) {
      add_late_sizes(gpu, graph);
    } else {
      add_gpu(gpu, flow);
    }
  }
  for (Report* report : {&xnnpack, &gpu}) std::ranges::sort(report->partitions, std::greater());
  return {xnnpack, gpu};
}

}  // namespace pith::litert

#include "runtime_stub/session/forecast.h"

#include <algorithm>

#include "runtime_stub/session/planner.h"

namespace pith::runtime {
namespace {

using Storage = Schedule::Storage;

/// The most bytes that the results of these planned nodes hold in blocks at once.
uint64_t peak_block_bytes(const Model& model, const Schedule& schedule, const Planner& planner,
                          NodeId count) {
  std::vector<uint64_t> dying(count);
  uint64_t alive = 0;
  uint64_t peak = 0;
  for (NodeId id = 0; id < count; ++id) {
    for (const ValueId result : model.nodes[id].results) {
      const Schedule::Value& value = schedule.values[result];
      if (value.storage != Storage::block) continue;
      alive += planner.placement(result).bytes;
      if (value.death < count) dying[value.death] += planner.placement(result).bytes;
    }
    peak = std::max(peak, alive);
    alive -= dying[id];
  }
  return peak;
}

}  // namespace

Status forecast_run(const Model& model, std::span<const Shape> input_shapes, Forecast& forecast) {
  const Model::Subgraph& main = model.subgraphs[0];
  if (input_shapes.size() != model.inputs.size()) {
    return Status::error(StatusCode::invalid_input, "the model has %zu inputs",
                         model.inputs.size());
  }
  const Schedule schedule(model);
  Memory memory(0);
  Executor executor(model, schedule, memory, {});
  Planner planner(model, schedule, memory, executor);
  for (size_t i = 0; i < input_shapes.size(); ++i) {
    if (!is_within_limits(model.inputs[i].type.element, input_shapes[i])) {
      return Status::error(StatusCode::invalid_input, "input '%s' cannot have the shape %s",
                           model.inputs[i].name, to_string(input_shapes[i]).c_str());
    }
    executor.slot(main.arguments[i]).shape = input_shapes[i];
  }

  const auto is_known = [&](ValueId id) { return schedule.values[id].storage == Storage::planned; };
  uint64_t arena_bytes = 0;
  NodeId next = 0;
  while (next < main.nodes.size() && schedule.nodes[next].role != Schedule::Role::boundary) {
    const uint32_t segment = schedule.nodes[next].segment;
    if (!std::ranges::all_of(schedule.segments[segment].watched, is_known)) break;
    PITH_TRY(planner.prepare(segment));
    arena_bytes = std::max(arena_bytes, planner.arena_bytes(segment));
    next += schedule.segments[segment].nodes.size();
  }

  forecast = {.working_bytes = arena_bytes + peak_block_bytes(model, schedule, planner, next),
              .complete = next == main.nodes.size()};
  if (!forecast.complete) return {};
  for (const ValueId result : main.results) {
    forecast.output_shapes.push_back(executor.slot(result).shape);
  }
  return {};
}

}  // namespace pith::runtime

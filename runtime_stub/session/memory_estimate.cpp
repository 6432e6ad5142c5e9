#include "runtime_stub/session/memory_estimate.h"

#include <algorithm>

#include "runtime_stub/model/input_sizes.h"
#include "runtime_stub/session/planner.h"

namespace pith::runtime {
namespace {

using Storage = Schedule::Storage;

/// Returns the most bytes that the results of these planned nodes hold in buffers at once.
uint64_t peak_buffer_bytes(const LoadedModel& model, const Schedule& schedule, Executor& executor,
                           NodeId count) {
  std::vector<uint64_t> dying(count);
  uint64_t alive = 0;
  uint64_t peak = 0;
  for (NodeId id = 0; id < count; ++id) {
    for (const ValueId result : model.nodes[id].results) {
      const Schedule::Value& value = schedule.values[result];
      if (value.storage != Storage::buffer) continue;
      alive += executor.slot(result).bytes();
      if (value.death < count) dying[value.death] += executor.slot(result).bytes();
    }
    peak = std::max(peak, alive);
    alive -= dying[id];
  }
  return peak;
}

}  // namespace

Status estimate_memory(const LoadedModel& model, std::span<const Shape> input_shapes,
                       MemoryEstimate& estimate) {
  const LoadedModel::Subgraph& main = model.subgraphs[0];
  if (input_shapes.size() != model.inputs.size()) {
    return Status::error(StatusCode::invalid_input, "the model has %zu inputs",
                         model.inputs.size());
  }
  const Schedule schedule(model);
  Memory memory;
  Executor executor(model, schedule, memory, {});
  Planner planner(model, schedule, memory, executor);
  for (size_t i = 0; i < input_shapes.size(); ++i) {
    const LoadedModel::Port& port = model.inputs[i];
    const Shape& shape = input_shapes[i];
    const bool is_tensor = port.type.container == Container::tensor;
    if (!is_within_limits(port.type.element, shape) ||
        (is_tensor && !fits(port, port.type.element, shape))) {
      return Status::error(StatusCode::invalid_input, "input '%s' cannot have the shape %s",
                           port.name, to_string(shape).c_str());
    }
    executor.slot(main.arguments[i]).shape =
        port.state != LoadedModel::Port::stateless ? model.states[port.state].stored(shape) : shape;
  }
  PITH_TRY(check_input_sizes(model, input_shapes));

  const auto is_known = [&](ValueId id) { return schedule.values[id].storage == Storage::planned; };
  uint64_t arena_bytes = 0;
  NodeId next = 0;
  while (next < main.nodes.size()) {
    // Only where its result lies depends on the run.
    if (model.nodes[next].op == Op::append) {
      PITH_TRY(executor.infer(next++));
      continue;
    }
    if (schedule.nodes[next].role == Schedule::Role::boundary) break;
    const uint32_t segment = schedule.nodes[next].segment;
    if (!std::ranges::all_of(schedule.segments[segment].watched, is_known)) break;
    PITH_TRY(planner.prepare(segment));
    arena_bytes = std::max(arena_bytes, planner.arena_bytes(segment));
    next += schedule.segments[segment].nodes.size();
  }

  estimate = {.working_bytes = arena_bytes + peak_buffer_bytes(model, schedule, executor, next),
              .complete = next == main.nodes.size()};
  if (!estimate.complete) return {};
  for (const ValueId result : main.results) {
    estimate.output_shapes.push_back(executor.slot(result).shape);
  }
  for (const LoadedModel::State& state : model.states) {
    Shape& shape = estimate.output_shapes[state.output];
    if (std::ssize(shape) > state.growing_axis) shape = state.shown(shape);
  }
  return {};
}

}  // namespace pith::runtime

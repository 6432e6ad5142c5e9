#include "runtime_stub/session/planner.h"

#include <algorithm>

namespace pith::runtime {
namespace {

using Storage = Schedule::Storage;

/// A segment that watches a larger value is planned for every run instead.
constexpr size_t most_watched_bytes = 4096;

std::string_view contents_of(const Tensor& tensor) {
  return {tensor.as<const char>(), tensor.bytes()};
}

}  // namespace

Planner::Planner(const LoadedModel& model, const Schedule& schedule, Memory& memory,
                 Executor& executor)
    : model_(model),
      schedule_(schedule),
      memory_(memory),
      executor_(executor),
      plans_(schedule.segments.size()),
      placements_(model.values.size()) {}

Status Planner::prepare(uint32_t index) {
  const Schedule::Segment& segment = schedule_.segments[index];
  Plan& plan = plans_[index];
  if (plan.valid && still_holds(segment, plan)) return {};

  plan.valid = false;
  buffers_.clear();
  for (const NodeId id : segment.nodes) PITH_TRY(find_shapes(id));
  if (!plan.pipelines) plan.pipelines.emplace(model_, schedule_, executor_);
  plan.pipelines->find(segment.nodes);
  for (const NodeId id : segment.nodes) {
    if (schedule_.nodes[id].role != Schedule::Role::kernel) continue;
    for (const ValueId result : model_.nodes[id].results) place(id, result, *plan.pipelines);
  }
  plan.arena_bytes = layout_.arrange(buffers_);
  for (const NodeId id : segment.nodes) {
    for (const ValueId result : model_.nodes[id].results) {
      if (schedule_.values[result].storage != Storage::arena) continue;
      placements_[result].offset = buffers_[placements_[result].buffer].offset;
    }
  }
  remember(segment, plan);
  return {};
}

bool Planner::still_holds(const Schedule::Segment& segment, const Plan& plan) const {
  for (size_t i = 0; i < plan.shapes.size(); ++i) {
    if (executor_.slot(segment.inputs[i]).shape != plan.shapes[i]) return false;
  }
  std::string_view rest = plan.contents;
  for (const ValueId value : segment.watched) {
    const std::string_view contents = contents_of(executor_.slot(value));
    if (!rest.starts_with(contents)) return false;
    rest.remove_prefix(contents.size());
  }
  return true;
}

void Planner::remember(const Schedule::Segment& segment, Plan& plan) const {
  if (plan.shapes.empty()) plan.shapes = std::vector<Shape>(segment.inputs.size());
  for (size_t i = 0; i < plan.shapes.size(); ++i) {
    plan.shapes[i] = executor_.slot(segment.inputs[i]).shape;
  }
  plan.contents.clear();
  for (const ValueId value : segment.watched) {
    const std::string_view contents = contents_of(executor_.slot(value));
    if (contents.size() > most_watched_bytes) return;
    plan.contents += contents;
  }
  plan.valid = true;
}

Status Planner::find_shapes(NodeId id) {
  const LoadedModel::Node& node = model_.nodes[id];
  PITH_TRY(executor_.infer(id));
  switch (schedule_.nodes[id].role) {
    case Schedule::Role::planned: return evaluate(id);
    case Schedule::Role::view:
      executor_.slot(node.results[0]).data = executor_.slot(node.operands[0]).data;
      return {};
    default: return {};
  }
}

Status Planner::evaluate(NodeId id) {
  bool empty = true;
  for (const ValueId result : model_.nodes[id].results) {
    Slot& slot = executor_.slot(result);
    PITH_TRY(memory_.reserve(slot.bytes(), slot.buffer));
    slot.data = slot.buffer.data();
    empty &= slot.count() == 0;
  }
  return empty ? Status() : executor_.call(id);
}

// A pipeline's nodes take turns, so whatever one of them touches lives as long as all of them do.
void Planner::place(NodeId id, ValueId result, Pipelines& pipelines) {
  const Schedule::Value& value = schedule_.values[result];
  const Pipelines::Pipeline* making = pipelines.containing(id);
  Placement& placement = placements_[result];
  placement.bytes =
      making != nullptr ? pipelines.bytes_of(*making, result) : executor_.slot(result).bytes();
  placement.donor = making != nullptr ? no_value : find_donor(id, result);
  if (value.storage != Storage::arena) return;

  const Pipelines::Pipeline* reading = pipelines.containing(value.death);
  const NodeId birth = making != nullptr ? making->nodes.front() : id;
  const NodeId death = reading != nullptr ? reading->nodes.back() : value.death;
  if (placement.donor != no_value) {
    placement.buffer = placements_[placement.donor].buffer;
    buffers_[placement.buffer].death = death;
  } else {
    placement.buffer = static_cast<uint32_t>(buffers_.size());
    buffers_.push_back({.bytes = placement.bytes, .birth = birth, .death = death});
  }
}

ValueId Planner::find_donor(NodeId id, ValueId result) const {
  const LoadedModel::Node& node = model_.nodes[id];
  if (!has(node.op, trait::elementwise)) return no_value;
  const Tensor& made = executor_.slot(result);
  for (const ValueId candidate : node.operands) {
    const ValueId owner = schedule_.values[candidate].owner;
    const auto lines_up = [&](ValueId operand) {
      const Tensor& read = executor_.slot(operand);
      return schedule_.values[operand].owner != owner ||
             (read.shape == made.shape && read.element_size() == made.element_size());
    };
    if (schedule_.values[owner].death == id &&
        schedule_.values[owner].storage == schedule_.values[result].storage &&
        std::ranges::all_of(node.operands, lines_up)) {
      return owner;
    }
  }
  return no_value;
}

void Planner::forget() {
  for (Plan& plan : plans_) plan.valid = false;
  for (ValueId id = 0; id < model_.values.size(); ++id) {
    if (schedule_.values[id].storage == Storage::planned) executor_.slot(id).buffer.reset();
  }
}

}  // namespace pith::runtime

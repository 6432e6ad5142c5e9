#include "runtime_stub/session/planner.h"

#include <algorithm>

namespace pith::runtime {
namespace {

using Storage = Schedule::Storage;

/// A segment that watches a larger value is planned for every run instead.
constexpr size_t most_watched_bytes = 4096;

/// Returns nothing for a value that is too large to watch, or that a forecast does not know.
std::optional<std::string_view> contents_of(const Tensor& tensor) {
  const size_t bytes = tensor.bytes();
  if (bytes > most_watched_bytes || (bytes > 0 && tensor.data == nullptr)) return std::nullopt;
  return std::string_view(tensor.as<const char>(), bytes);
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

Status Planner::prepare(uint32_t index, FunctionRef<Status(NodeId)> infer) {
  const Schedule::Segment& segment = schedule_.segments[index];
  Plan& plan = plans_[index];
  if (plan.valid && still_holds(segment, plan)) return {};

  plan.valid = false;
  buffers_.clear();
  plan.scratch_bytes = 0;
  for (const NodeId id : segment.nodes) {
    PITH_TRY(infer(id));
    PITH_TRY(find_data(id, plan));
  }
  if (!plan.pipelines) plan.pipelines.emplace(model_, schedule_, executor_);
  plan.pipelines->find(segment.nodes);
  plan.scratch_bytes = std::max(plan.scratch_bytes, plan.pipelines->scratch_bytes());
  for (const NodeId id : segment.nodes) {
    if (schedule_.nodes[id].role != Schedule::Role::kernel) continue;
    for (const ValueId result : model_.nodes[id].results) place(id, result, *plan.pipelines);
    if (plan.pipelines->containing(id) != nullptr || !has_elements(id)) continue;
    plan.scratch_bytes =
        std::max(plan.scratch_bytes, executor_.measure(id, executor_.whole_call(id)));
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
    const std::optional<std::string_view> contents = contents_of(executor_.slot(value));
    if (!contents || !rest.starts_with(*contents)) return false;
    rest.remove_prefix(contents->size());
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
    const std::optional<std::string_view> contents = contents_of(executor_.slot(value));
    if (!contents) return;
    plan.contents += *contents;
  }
  plan.valid = true;
}

/// Leaves a kernel's results without data, so that nothing reads what an earlier run left there.
Status Planner::find_data(NodeId id, Plan& plan) {
  const LoadedModel::Node& node = model_.nodes[id];
  const Schedule::Role role = schedule_.nodes[id].role;
  if (role == Schedule::Role::planned) return evaluate(id, plan);
  for (const ValueId result : node.results) {
    executor_.slot(result).data =
        role == Schedule::Role::view ? executor_.slot(node.operands[0]).data : nullptr;
  }
  return {};
}

Status Planner::evaluate(NodeId id, Plan& plan) {
  for (const ValueId result : model_.nodes[id].results) {
    Slot& slot = executor_.slot(result);
    PITH_TRY(memory_.reserve(slot.bytes(), slot.buffer));
    slot.data = slot.buffer.data();
  }
  if (!has_elements(id)) return {};
  plan.scratch_bytes =
      std::max(plan.scratch_bytes, executor_.measure(id, executor_.whole_call(id)));
  PITH_TRY(executor_.reserve_scratch(plan.scratch_bytes));
  return executor_.call(id);
}

bool Planner::has_elements(NodeId id) const {
  return std::ranges::any_of(model_.nodes[id].results,
                             [&](ValueId result) { return executor_.slot(result).count() > 0; });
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
  const bool is_elementwise = has(node.op, trait::elementwise);
  if (!is_elementwise && node.op != Op::scatter_nd) return no_value;
  const Tensor& made = executor_.slot(result);
  for (const ValueId candidate : node.operands) {
    const ValueId owner = schedule_.values[candidate].owner;
    const auto lines_up = [&](const ValueId& operand) {
      const Tensor& read = executor_.slot(operand);
      return schedule_.values[operand].owner != owner ||
             ((is_elementwise || &operand == node.operands.data()) && read.shape == made.shape &&
              read.element_size() == made.element_size());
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

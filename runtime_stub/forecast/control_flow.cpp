// How a forecast goes through `if` and `while` when it does not know their conditions.
#include <algorithm>

#include "runtime_stub/forecast/forecaster.h"

namespace pith::runtime {
namespace {

/// Beyond this many nodes in all, a loop is no longer followed trip by trip.
constexpr uint64_t most_steps = 1 << 20;
/// A loop's state may take this many trips to settle into its shapes, such as from an empty start.
constexpr int most_settling_trips = 4;

/// A value that waits while the other branch is tried. Only one branch runs, so a buffer that is
/// the value's alone does not count meanwhile, unless its contents are known.
struct SetAside {
  explicit SetAside(const Slot& value) : had_buffer(value.buffer) {
    const bool is_known = value.container == Container::tensor && value.data != nullptr;
    slot = value.buffer.is_unique() && !is_known ? Slot{static_cast<const Tensor&>(value)} : value;
  }

  Status take_up(Memory& memory, Slot& value) {
    value = std::move(slot);
    return had_buffer && !value.buffer ? memory.acquire(value.bytes(), value.buffer) : Status();
  }

  Slot slot;
  bool had_buffer;
};

}  // namespace

std::optional<bool> Forecaster::truth_of(ValueId value) {
  const Tensor& tensor = executor_.slot(value);
  if (tensor.data == nullptr || tensor.count() != 1) return std::nullopt;
  return *tensor.as<const uint8_t>() != 0;
}

void Forecaster::cover(const LoadedModel::Node& node, const Tensor& other, Tensor& tensor) {
  if (tensor.shape != other.shape) assume_largest(node);
  if (tensor.container == Container::tensor) {
    tensor.shape = covering(tensor.shape, other.shape);
    tensor.data = nullptr;
  } else {
    const Items& first = ContainerBounds::items_of(tensor);
    const Items& second = ContainerBounds::items_of(other);
    Items both = first.count > 0 ? first : second;
    if (second.count > 0)
      both = {std::max(both.count, second.count), covering(both.shape, second.shape)};
    containers_.set(tensor, both);
  }
}

Status Forecaster::merge(const LoadedModel::Node& node, const Tensor& other, Slot& slot) {
  const Shape own = slot.shape;
  cover(node, other, slot);
  return slot.shape != own ? count_buffer(slot) : Status();
}

/// Runs a branch on these captures, and leaves the node's results. The captures give up their
/// holds.
Status Forecaster::try_branch(const LoadedModel::Node& node, size_t index,
                              std::span<Slot> captures) {
  const LoadedModel::Subgraph& branch = model_.subgraphs[node.subgraphs[index]];
  for (size_t i = 0; i < captures.size(); ++i) {
    Slot& argument = executor_.slot(branch.arguments[i]) = std::move(captures[i]);
    if (schedule_.values[branch.arguments[i]].death == Schedule::unread) argument.buffer.reset();
  }
  Status status = run_nodes(branch);
  if (status.ok()) return take_results(branch, node.results);
  for (const ValueId argument : branch.arguments) executor_.slot(argument).buffer.reset();
  for (const NodeId id : branch.nodes) {
    if (schedule_.nodes[id].role == Schedule::Role::planned) continue;
    for (const ValueId result : model_.nodes[id].results) executor_.slot(result).buffer.reset();
  }
  return status;
}

Status Forecaster::run_if(NodeId id) {
  const LoadedModel::Node& node = model_.nodes[id];
  const std::optional<bool> truth = truth_of(node.operands[0]);
  // A condition that follows from upper bounds may come out otherwise in a run.
  if (truth.has_value() && assumed_at_ == nullptr) return Interpreter::run_if(id);

  std::vector<Slot> captures(node.operands.size() - 1);
  for (size_t i = 0; i < captures.size(); ++i) PITH_TRY(share(node.operands[1 + i], captures[i]));
  release(node.operands, id);
  std::vector<SetAside> for_second(captures.begin(), captures.end());
  std::vector<SetAside> of_first;
  const uint64_t before = forecast_->multiply_adds;
  uint64_t most = before;
  std::array<Status, 2> statuses;
  for (size_t index = 0; index < statuses.size(); ++index) {
    forecast_->multiply_adds = before;
    statuses[index] = try_branch(node, index, captures);
    most = std::max(most, forecast_->multiply_adds);
    // A branch that fails is one that no run takes, unless upper bounds may be to blame.
    const bool is_unlikely =
        truth == (index == 1) || model_.subgraphs[node.subgraphs[index]].results.empty();
    const bool matters = !forecast_->is_bounded() || (assumed_at_ != nullptr && !is_unlikely);
    if (!statuses[index].ok() && matters) return std::move(statuses[index]);
    if (index == 1) break;
    for (const ValueId result : node.results) {
      of_first.emplace_back(executor_.slot(result));
      executor_.slot(result).buffer.reset();
    }
    for (size_t i = 0; i < captures.size(); ++i)
      PITH_TRY(for_second[i].take_up(memory_, captures[i]));
  }
  forecast_->multiply_adds = most;

  if (!statuses[0].ok()) return std::move(statuses[1]);
  for (size_t i = 0; i < of_first.size(); ++i) {
    Slot& result = executor_.slot(node.results[i]);
    const SetAside& first = of_first[i];
    if (!statuses[1].ok()) {
      PITH_TRY(of_first[i].take_up(memory_, result));
      continue;
    }
    PITH_TRY(merge(node, first.slot, result));
    const bool is_shared = first.slot.buffer && first.slot.buffer == result.buffer;
    if (first.had_buffer && !is_shared) PITH_TRY(count_buffer(result));
  }
  return {};
}

Status Forecaster::run_while(NodeId id) {
  const LoadedModel::Node& node = model_.nodes[id];
  const LoadedModel::Subgraph& condition = model_.subgraphs[node.subgraphs[0]];
  const auto state = [&](size_t index) -> Slot& { return executor_.slot(node.results[index]); };
  PITH_TRY(enter_loop(id));
  // Once the loop may have ended, these cover the states that it may have ended with.
  std::vector<Tensor> endings;
  std::vector<Shape> shapes(node.results.size());
  uint64_t half_known = UINT64_MAX;
  for (int settling = 0;;) {
    PITH_TRY(run_condition(node));
    const std::optional<bool> goes_on = truth_of(condition.results[0]);
    release(condition.results, Schedule::at_exit);
    if (goes_on == false) break;

    // Without an end in sight, it forgets all values. A trip that keeps the shapes then stands for
    // any number of them.
    const bool has_limit = goes_on.has_value() || half_known != half_known_conditions_;
    const bool is_endless = settling > 0 || !has_limit || forecast_->steps > most_steps;
    half_known = half_known_conditions_;
    const bool may_end = is_endless || !goes_on.has_value();
    for (size_t i = 0; i < shapes.size(); ++i) {
      if (may_end && endings.size() == i) endings.push_back(state(i));
      if (may_end) cover(node, state(i), endings[i]);
      if (is_endless && state(i).container == Container::tensor) state(i).data = nullptr;
      shapes[i] = state(i).shape;
    }

    const uint64_t before = forecast_->multiply_adds;
    ++forecast_->steps;
    if (Status status = run_body(node); !status.ok()) {
      return endings.empty() ? std::move(status) : give_up(node);
    }
    if (!is_endless) continue;
    if (forecast_->multiply_adds > before) forecast_->endless_loop = &node;
    const auto shape_of = [&](ValueId result) { return executor_.slot(result).shape; };
    if (std::ranges::equal(shapes, node.results, {}, {}, shape_of)) break;
    if (++settling == most_settling_trips) return give_up(node);
  }
  for (size_t i = 0; i < endings.size(); ++i) PITH_TRY(merge(node, endings[i], state(i)));
  leave_loop(node);
  return {};
}

}  // namespace pith::runtime

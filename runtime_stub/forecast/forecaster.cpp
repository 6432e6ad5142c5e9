#include "runtime_stub/forecast/forecaster.h"

#include <algorithm>

#include "runtime_stub/model/input_sizes.h"
#include "runtime_stub/session/workload.h"

namespace pith::runtime {
namespace {

using Role = Schedule::Role;
using Storage = Schedule::Storage;

bool is_known(const Tensor& tensor) { return tensor.data != nullptr || tensor.count() == 0; }
bool is_small(const Tensor& tensor) { return tensor.bytes() <= Memory::Counting::most_bytes; }

Status check_shapes(const LoadedModel& model, std::span<const Shape> shapes) {
  for (size_t i = 0; i < shapes.size(); ++i) {
    const LoadedModel::Port& port = model.inputs[i];
    const bool is_tensor = port.type.container == Container::tensor;
    if (!is_within_limits(port.type.element, shapes[i]) ||
        (is_tensor && !fits(port, port.type.element, shapes[i]))) {
      return Status::error(StatusCode::invalid_input, "input '%s' cannot have the shape %s",
                           port.name, to_string(shapes[i]).c_str());
    }
  }
  return check_input_sizes(model, shapes);
}

/// Whether a dynamic operator is so only because its result may share an operand's buffer. A cache
/// with a window is taken to drop nothing, as is so when the app has just set it.
bool has_sure_shape(Op op) {
  return op == Op::append || op == Op::extend_cache || op == Op::slide_cache ||
         op == Op::cache_length;
}

/// A state lets go of its buffer as soon as this node has copied that.
void let_state_move(Executor& executor, const LoadedModel::Node& node) {
  const Buffer& outgrown = executor.slot(node.operands[0]).buffer;
  if (outgrown) executor.move_state(outgrown, executor.slot(node.results[0]));
}

}  // namespace

void MemoryNeeds::include(const MemoryNeeds& other) {
  *this = {std::max(arena, other.arena), std::max(scratch, other.scratch),
           std::max(planned, other.planned), std::max(pooled, other.pooled)};
}

Status Forecaster::forecast(std::span<const Shape> shapes, std::span<const Slot* const> given,
                            Forecast& forecast) {
  forecast = {};
  PITH_TRY(check_shapes(model_, shapes));
  forecast_ = &forecast;
  assumed_at_ = nullptr;
  containers_ = {};
  for (ValueId id = 0; id < model_.constants.size(); ++id) {
    const Tensor& constant = model_.constants[id].tensor;
    if (constant.container != Container::tensor)
      containers_.set(executor_.slot(id), Items::of(constant));
  }
  Status status = run_with_ports(shapes, given);

  forecast.memory.pooled = memory_.take_peak();
  for (ValueId id = 0; id < model_.values.size(); ++id) {
    if (schedule_.values[id].storage != Storage::planned) continue;
    forecast.memory.planned += executor_.slot(id).buffer.size();
  }
  executor_.release_buffers();
  trim();
  memory_.take_peak();
  // What fails at upper bounds may well run at the true sizes.
  if (!status.ok() && forecast.is_bounded()) forecast.unbounded_at = assumed_at_;
  return forecast.is_bounded() ? std::move(status) : Status();
}

Status Forecaster::run_with_ports(std::span<const Shape> shapes,
                                  std::span<const Slot* const> given) {
  std::vector<Slot> inputs(shapes.size());
  std::vector<const Slot*> arguments;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const LoadedModel::Port& port = model_.inputs[i];
    Slot& input = inputs[i];
    input = {{.element = port.type.element, .container = port.type.container, .shape = shapes[i]}};
    arguments.push_back(&input);
    // The session keeps its own copy of a state or a container.
    if (port.state != LoadedModel::Port::stateless) {
      input.element = model_.states[port.state].element(port);
      input.shape = model_.states[port.state].stored(input.shape);
    } else if (input.container == Container::tensor) {
      continue;
    } else {
      containers_.set(input, given.empty() ? Items{1, shapes[i]} : Items::of(*given[i]));
    }
    PITH_TRY(count_buffer(input));
  }

  std::vector<Slot> outputs(model_.outputs.size());
  PITH_TRY(run(arguments, outputs));
  bool has_shapes = assumed_at_ == nullptr;
  for (Slot& output : outputs) {
    // One that is an input's bytes is copied.
    if (!output.buffer && output.data == nullptr) PITH_TRY(count_buffer(output));
    has_shapes &= output.container == Container::tensor;
  }
  for (const LoadedModel::State& state : model_.states) {
    Shape& shape = outputs[state.output].shape;
    if (shape.empty() || std::ssize(shape) <= state.growing_axis) continue;
    shape = state.shown(shape);
    // Reading it takes a copy in its port's layout, by when the old state is gone. A narrow cache's
    // would outweigh all the rest, and few apps read one.
    if (!state.grows() || state.is_narrow()) continue;
    inputs[state.input].shape = shape;
    PITH_TRY(count_buffer(inputs[state.input]));
  }
  for (size_t i = 0; has_shapes && i < outputs.size(); ++i) {
    forecast_->output_shapes.push_back(outputs[i].shape);
  }
  return {};
}

Status Forecaster::run_segment(uint32_t segment) {
  PITH_TRY(planner_.prepare(segment, [this](NodeId id) { return infer(id); }));
  forecast_->memory.include({planner_.arena_bytes(segment), planner_.scratch_bytes(segment)});
  for (const NodeId id : schedule_.segments[segment].nodes) {
    const LoadedModel::Node& node = model_.nodes[id];
    ++forecast_->steps;
    if (schedule_.nodes[id].role == Role::kernel) {
      PITH_TRY(run_kernel(id));
    } else if (schedule_.nodes[id].role == Role::view) {
      executor_.slot(node.results[0]).data = executor_.slot(node.operands[0]).data;
    }
    const Pipelines::Pipeline* pipeline = planner_.pipelines(segment).containing(id);
    if (pipeline == nullptr) {
      release_after(id);
    } else if (id == pipeline->nodes.back()) {
      for (const NodeId member : pipeline->nodes) release_after(member);
    }
  }
  return {};
}

Status Forecaster::infer(NodeId id) {
  const LoadedModel::Node& node = model_.nodes[id];
  bool has_sizes = true;
  for (size_t i = 0; i < node.operands.size(); ++i) {
    if (node.operands[i] == no_value || !info(node.op).size_operands.contains(i)) continue;
    has_sizes &= is_known(executor_.slot(node.operands[i]));
  }
  if (has_sizes) return executor_.infer(id);

  // These give no more than their first operand has, whatever the sizes say.
  const bool keeps_axes = has(node.op, trait::reduction) && node.attributes.flag("keep_axes");
  if (!keeps_axes && node.op != Op::slice && node.op != Op::top_k && node.op != Op::accumulate) {
    return give_up(node);
  }
  assume_largest(node);
  for (const ValueId result : node.results) {
    executor_.slot(result).shape = executor_.slot(node.operands[0]).shape;
  }
  return {};
}

Status Forecaster::run_kernel(NodeId id) {
  const LoadedModel::Node& node = model_.nodes[id];
  forecast_->multiply_adds += count_multiply_adds(node.op, executor_.whole_call(id));
  const bool computes = can_compute(node);
  const Slot* decider = computes ? nullptr : deciding_operand(node);
  const bool will_be_known = computes || decider != nullptr;
  bool empty = true;
  for (const ValueId result : node.results) {
    Slot& slot = executor_.slot(result);
    if (schedule_.values[result].storage == Storage::buffer) {
      PITH_TRY(provide(result));
    } else if (will_be_known) {
      PITH_TRY(memory_.reserve(slot.bytes(), slot.buffer));
    }
    slot.data = will_be_known ? slot.buffer.data() : nullptr;
    empty &= slot.count() == 0;
  }
  if (decider != nullptr) *executor_.slot(node.results[0]).as<uint8_t>() = *decider->as<uint8_t>();
  return computes && !empty ? executor_.call(id) : Status();
}

bool Forecaster::can_compute(const LoadedModel::Node& node) {
  const auto is_at_hand = [&](ValueId operand) {
    return operand == no_value ||
           (is_known(executor_.slot(operand)) && is_small(executor_.slot(operand)));
  };
  const auto is_small_result = [&](ValueId result) { return is_small(executor_.slot(result)); };
  return !has(node.op, trait::impure) && std::ranges::all_of(node.results, is_small_result) &&
         (has(node.op, trait::shape_only) || std::ranges::all_of(node.operands, is_at_hand));
}

/// Returns the known operand that a single truth value equals, whatever the others are, or null.
const Slot* Forecaster::deciding_operand(const LoadedModel::Node& node) {
  const Slot& result = executor_.slot(node.results[0]);
  if (result.element != ElementType::boolean || result.count() != 1) return nullptr;
  if (node.op == Op::select) {
    const std::optional<bool> condition = truth_of(node.operands[0]);
    if (!condition) return nullptr;
    const ValueId chosen = node.operands[*condition ? 1 : 2];
    if (truth_of(chosen).has_value()) return &executor_.slot(chosen);
    ++half_known_conditions_;
  } else if (node.op == Op::and_ || node.op == Op::or_) {
    for (const ValueId operand : node.operands) {
      const std::optional<bool> truth = truth_of(operand);
      if (truth == (node.op == Op::or_)) return &executor_.slot(operand);
      if (truth.has_value()) ++half_known_conditions_;
    }
  }
  return nullptr;
}

Status Forecaster::run_dynamic(NodeId id) {
  const LoadedModel::Node& node = model_.nodes[id];
  const KernelCall& call = executor_.whole_call(id);
  ++forecast_->steps;
  if (node.op == Op::custom) return give_up(node);
  PITH_TRY(executor_.infer(id));
  if (node.op == Op::reserve) return count_room(node);
  if (node.op == Op::append && fills_room(node)) return {};
  if (!has_sure_shape(node.op)) assume_largest(node);
  const std::optional<uint64_t> scratch = has(node.op, trait::container)
                                              ? containers_.bound_result(node.op, call)
                                              : executor_.measure(id, call);
  if (!scratch) return give_up(node);
  forecast_->memory.include({.scratch = *scratch});
  // What is appended to may have no room left, so its result counts as a new buffer too.
  for (const ValueId result : node.results) PITH_TRY(count_buffer(executor_.slot(result)));
  if (node.op == Op::append) let_state_move(executor_, node);
  return {};
}

Status Forecaster::count_room(const LoadedModel::Node& reserve) {
  const Slot& count = executor_.slot(reserve.operands[1]);
  if (!is_known(count)) return give_up(reserve);
  Slot& rows = executor_.slot(reserve.results[0]);
  const int64_t length = rows.shape[0];
  rows.shape[0] += std::clamp<int64_t>(*count.as<const int64_t>(), 0, limits::tensor_bytes);
  Status status = count_buffer(rows);
  rows.shape[0] = length;
  if (status.ok()) let_state_move(executor_, reserve);
  return status;
}

/// Here a buffer is larger than its tensor only where `count_room` has made it so.
bool Forecaster::fills_room(const LoadedModel::Node& append) {
  const Buffer& room = executor_.slot(schedule_.values[append.operands[0]].owner).buffer;
  Slot& result = executor_.slot(append.results[0]);
  if (room.size() < result.bytes() || room.size() == executor_.slot(append.operands[0]).bytes()) {
    return false;
  }
  result.buffer = room;
  result.data = nullptr;
  return true;
}

Status Forecaster::count_buffer(Slot& slot) {
  if (!is_within_limits(slot.container == Container::tensor ? slot.element : ElementType::u8,
                        slot.shape)) {
    return Status::out_of_memory();
  }
  if (slot.container == Container::tensor) slot.data = nullptr;
  return memory_.acquire(slot.bytes(), slot.buffer);
}

void Forecaster::assume_largest(const LoadedModel::Node& node) {
  if (assumed_at_ == nullptr) assumed_at_ = &node;
}

Status Forecaster::give_up(const LoadedModel::Node& node) {
  if (forecast_->is_bounded()) forecast_->unbounded_at = &node;
  return Status::error(StatusCode::unsupported, "the data decide a size");
}

}  // namespace pith::runtime

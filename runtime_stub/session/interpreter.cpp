#include "runtime_stub/session/interpreter.h"

#include "runtime_stub/model/validate.h"

namespace pith::runtime {

using Role = Schedule::Role;
using Storage = Schedule::Storage;

Interpreter::Interpreter(const LoadedModel& model, Memory& memory,
                         const pith_session_options& options)
    : model_(model),
      memory_(memory),
      schedule_(model),
      executor_(model, schedule_, memory, options),
      planner_(model, schedule_, memory, executor_) {}

void Interpreter::release_if_dead(ValueId value, NodeId death) {
  if (value == no_value) return;
  const Schedule::Value& owner = schedule_.owner_of(value);
  if (owner.death == death && owner.storage != Storage::planned) {
    executor_.slot(owner.owner).buffer.reset();
  }
}

Status Interpreter::run(std::span<const Slot* const> inputs, std::span<Slot> outputs) {
  Status status = run_main(inputs, outputs);
  if (!status.ok()) executor_.release_buffers();
  return status;
}

void Interpreter::trim() {
  arena_.reset();
  executor_.release_scratch();
  planner_.forget();
}

bool Interpreter::economize() {
  trim();
  if (economy_ == Economy::utmost) return false;
  economy_ = static_cast<Economy>(static_cast<int>(economy_) + 1);
  executor_.saves_memory = economy_ == Economy::utmost;
  return true;
}

void Interpreter::stop_economizing() {
  economy_ = Economy::none;
  if (std::exchange(executor_.saves_memory, false)) planner_.forget();
}

Status Interpreter::check_cancelled() {
  if (!cancelled_.load(std::memory_order_relaxed)) [[likely]] {
    return {};
  }
  cancelled_ = false;
  return Status::error(StatusCode::cancelled, "the run was cancelled");
}

Status Interpreter::run_main(std::span<const Slot* const> inputs, std::span<Slot> outputs) {
  const LoadedModel::Subgraph& main = model_.subgraphs[0];
  for (size_t i = 0; i < inputs.size(); ++i) executor_.slot(main.arguments[i]) = *inputs[i];
  release(main.arguments, Schedule::unread);
  executor_.begin_run(inputs.data());
  PITH_TRY(run_nodes(main));
  for (size_t i = 0; i < outputs.size(); ++i) {
    PITH_TRY(share(main.results[i], outputs[i]));
    PITH_TRY(executor_.check_output(outputs[i]));
  }
  release(main.results, Schedule::at_exit);
  return {};
}

Status Interpreter::run_nodes(const LoadedModel::Subgraph& subgraph) {
  PITH_TRY(check_cancelled());
  for (auto next = subgraph.nodes.begin(); next != subgraph.nodes.end();) {
    const Schedule::Node& node = schedule_.nodes[*next];
    if (node.role == Role::boundary) {
      PITH_TRY(run_boundary(*next++));
    } else {
      PITH_TRY(run_segment(node.segment));
      next += schedule_.segments[node.segment].nodes.size();
    }
  }
  return {};
}

Status Interpreter::run_segment(uint32_t segment) {
  PITH_TRY(planner_.prepare(segment));
  if (has_arena()) PITH_TRY(memory_.reserve(planner_.arena_bytes(segment), arena_));
  PITH_TRY(executor_.reserve_scratch(planner_.scratch_bytes(segment)));
  Pipelines& pipelines = planner_.pipelines(segment);
  const IdRange nodes = schedule_.segments[segment].nodes;
  NodeId next = nodes.front();
  for (const Pipelines::Pipeline& pipeline : pipelines.all()) {
    PITH_TRY(run_singly(IdRange(next, pipeline.nodes.front())));
    PITH_TRY(run_pipeline(pipelines, pipeline));
    next = *pipeline.nodes.end();
  }
  return run_singly(IdRange(next, *nodes.end()));
}

Status Interpreter::run_singly(IdRange nodes) {
  for (const NodeId id : nodes) {
    const LoadedModel::Node& node = model_.nodes[id];
    const Role role = schedule_.nodes[id].role;
    if (role == Role::kernel) {
      PITH_TRY(check_cancelled());
      bool empty = true;
      PITH_TRY(provide_results(id, empty));
      if (!empty) PITH_TRY(executor_.call(id));
    } else if (role == Role::view) {
      executor_.slot(node.results[0]).data = executor_.slot(node.operands[0]).data;
    }
    release_after(id);
  }
  return {};
}

Status Interpreter::run_pipeline(Pipelines& pipelines, const Pipelines::Pipeline& pipeline) {
  bool empty = true;
  for (const NodeId id : pipeline.nodes) {
    if (schedule_.nodes[id].role == Role::kernel) PITH_TRY(provide_results(id, empty));
  }
  for (int64_t step = 0; step < pipeline.steps(); ++step) {
    PITH_TRY(check_cancelled());
    PITH_TRY(pipelines.run_step(pipeline, step));
  }
  for (const NodeId id : pipeline.nodes) release_after(id);
  return {};
}

void Interpreter::release_after(NodeId id) {
  if (!schedule_.nodes[id].frees_buffers && has_arena()) return;
  release(model_.nodes[id].operands, id);
  release(model_.nodes[id].results, id);
}

Status Interpreter::provide_results(NodeId id, bool& empty) {
  for (const ValueId result : model_.nodes[id].results) {
    empty &= planner_.placement(result).bytes == 0;
    if (Status status = provide(result); !status.ok())
      return within(model_.nodes[id], std::move(status));
  }
  return {};
}

Status Interpreter::provide(ValueId result) {
  const Planner::Placement& placement = planner_.placement(result);
  const bool is_local = schedule_.values[result].storage == Storage::arena;
  Slot& slot = executor_.slot(result);
  if (is_local && has_arena()) {
    slot.data = arena_.data() + placement.offset;
  } else if (placement.donor != no_value && executor_.slot(placement.donor).buffer.is_unique()) {
    slot.buffer = executor_.slot(placement.donor).buffer;
    slot.data = executor_.slot(placement.donor).data;
  } else {
    PITH_TRY(is_local ? memory_.reserve(placement.bytes, slot.buffer)
                      : memory_.acquire(placement.bytes, slot.buffer));
    slot.data = slot.buffer.data();
  }
  return {};
}

Status Interpreter::run_boundary(NodeId id) {
  const LoadedModel::Node& node = model_.nodes[id];
  switch (node.op) {
    case Op::if_: PITH_TRY(run_if(id)); break;
    case Op::while_: PITH_TRY(run_while(id)); break;
    case Op::fail:
      return within(node, Status::error(StatusCode::invalid_input, "%s",
                                        node.attributes.text("message").data()));
    default:
      PITH_TRY(check_cancelled());
      PITH_TRY(run_dynamic(id));
      release(node.operands, id);
  }
  release(node.results, id);
  return {};
}

Status Interpreter::run_dynamic(NodeId id) {
  PITH_TRY(executor_.infer(id));
  PITH_TRY(executor_.reserve_scratch(executor_.measure(id, executor_.whole_call(id))));
  return executor_.call(id);
}

Status Interpreter::run_if(NodeId id) {
  const LoadedModel::Node& node = model_.nodes[id];
  bool truth = false;
  PITH_TRY(decide(node, node.operands[0], truth));
  const LoadedModel::Subgraph& branch = model_.subgraphs[node.subgraphs[truth ? 0 : 1]];
  for (size_t i = 0; i < branch.arguments.size(); ++i) {
    PITH_TRY(pass(node.operands[1 + i], branch.arguments[i]));
  }
  release(node.operands, id);
  PITH_TRY(run_nodes(branch));
  return take_results(branch, node.results);
}

Status Interpreter::run_while(NodeId id) {
  const LoadedModel::Node& node = model_.nodes[id];
  const LoadedModel::Subgraph& condition = model_.subgraphs[node.subgraphs[0]];
  PITH_TRY(enter_loop(id));
  while (true) {
    PITH_TRY(run_condition(node));
    bool truth = false;
    PITH_TRY(decide(node, condition.results[0], truth));
    release(condition.results, Schedule::at_exit);
    if (!truth) break;
    PITH_TRY(run_body(node));
  }
  leave_loop(node);
  return {};
}

Status Interpreter::enter_loop(NodeId id) {
  const LoadedModel::Node& node = model_.nodes[id];
  for (size_t i = 0; i < node.operands.size(); ++i) {
    if (i < node.results.size()) {
      PITH_TRY(share(node.operands[i], executor_.slot(node.results[i])));
      continue;
    }
    for (const uint32_t subgraph : node.subgraphs) {
      PITH_TRY(pass(node.operands[i], model_.subgraphs[subgraph].arguments[i]));
    }
  }
  release(node.operands, id);
  return {};
}

Status Interpreter::run_condition(const LoadedModel::Node& loop) {
  const LoadedModel::Subgraph& condition = model_.subgraphs[loop.subgraphs[0]];
  for (size_t i = 0; i < loop.results.size(); ++i) {
    PITH_TRY(pass(loop.results[i], condition.arguments[i]));
  }
  return run_nodes(condition);
}

Status Interpreter::run_body(const LoadedModel::Node& loop) {
  const LoadedModel::Subgraph& body = model_.subgraphs[loop.subgraphs[1]];
  for (size_t i = 0; i < loop.results.size(); ++i) {
    PITH_TRY(pass(loop.results[i], body.arguments[i]));
    executor_.slot(loop.results[i]).buffer.reset();
  }
  PITH_TRY(run_nodes(body));
  return take_results(body, loop.results);
}

void Interpreter::leave_loop(const LoadedModel::Node& loop) {
  for (const uint32_t subgraph : loop.subgraphs) {
    release(model_.subgraphs[subgraph].arguments, Schedule::after_loop);
  }
}

Status Interpreter::decide(const LoadedModel::Node& node, ValueId condition, bool& truth) {
  const Tensor& tensor = executor_.slot(condition);
  if (tensor.count() != 1) {
    return within(node, Status::error(StatusCode::invalid_input,
                                      "the condition has the shape %s, but needs one element",
                                      to_string(tensor.shape).c_str()));
  }
  truth = *tensor.as<const uint8_t>() != 0;
  return {};
}

Status Interpreter::share(ValueId value, Slot& destination) {
  const Slot& source = executor_.slot(value);
  const Schedule::Value& owner = schedule_.owner_of(value);
  static_cast<Tensor&>(destination) = source;
  if (owner.storage != Storage::planned) {
    destination.buffer = executor_.slot(owner.owner).buffer;
    return {};
  }
  // The next plan of its segment, as in a loop's next iteration, would overwrite it.
  return destination.own_copy(memory_);
}

Status Interpreter::pass(ValueId value, ValueId argument) {
  Slot& slot = executor_.slot(argument);
  if (schedule_.values[argument].death != Schedule::unread) return share(value, slot);
  slot.shape = executor_.slot(value).shape;
  return {};
}

Status Interpreter::take_results(const LoadedModel::Subgraph& subgraph, IdRange destinations) {
  for (size_t i = 0; i < destinations.size(); ++i) {
    PITH_TRY(share(subgraph.results[i], executor_.slot(destinations[i])));
  }
  release(subgraph.results, Schedule::at_exit);
  return {};
}

}  // namespace pith::runtime

// Runs subgraphs: their segments, their dynamic operators, and `if` and `while`.
#pragma once

#include <atomic>
#include <span>

#include "runtime_stub/session/executor.h"
#include "runtime_stub/session/planner.h"

namespace pith::runtime {

class Interpreter {
 public:
  Interpreter(const LoadedModel& model, Memory& memory, const pith_session_options& options);

  Executor& executor() { return executor_; }

  /// Runs the main graph. After a failure, only `outputs` may still hold buffers of this run.
  Status run(std::span<const Slot* const> inputs, std::span<Slot> outputs);

  /// Any thread may call this. It stays pending until a run has ended because of it.
  void cancel() { cancelled_.store(true, std::memory_order_relaxed); }
  /// Lets go of the arena, the scratch memory and the plans.
  void trim();

 private:
  Status check_cancelled();
  Status run_main(std::span<const Slot* const> inputs, std::span<Slot> outputs);
  Status run_nodes(const LoadedModel::Subgraph& subgraph);
  Status run_segment(uint32_t segment);
  Status run_singly(IdRange nodes);
  Status run_pipeline(Pipelines& pipelines, const Pipelines::Pipeline& pipeline);
  /// Gives a kernel's results their memory, and clears `empty` if any has elements.
  Status provide_results(NodeId id, bool& empty);
  Status run_boundary(NodeId id);
  Status run_if(NodeId id);
  Status run_while(NodeId id);
  Status decide(const LoadedModel::Node& node, ValueId condition, bool& truth);

  /// Makes `destination` the same tensor as `value`, with its own hold on the bytes.
  Status share(ValueId value, Slot& destination);
  /// Does the same for a subgraph's argument, which takes no hold if its data is never read.
  Status pass(ValueId value, ValueId argument);
  /// Moves a subgraph's results into those of its node.
  Status take_results(const LoadedModel::Subgraph& subgraph, IdRange destinations);
  /// Releases those of the values whose owners have this death.
  void release(const auto& values, NodeId death);
  void release_after(NodeId id);

  const LoadedModel& model_;
  Memory& memory_;
  const Schedule schedule_;
  Executor executor_;
  Planner planner_;
  /// All segments share it: nothing in it outlives one.
  Buffer arena_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace pith::runtime

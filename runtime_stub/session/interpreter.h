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
  virtual ~Interpreter() = default;

  Executor& executor() { return executor_; }

  /// Runs the main graph. After a failure, only `outputs` may still hold buffers of this run.
  Status run(std::span<const Slot* const> inputs, std::span<Slot> outputs);

  /// Any thread may call this. It stays pending until a run has ended because of it.
  void cancel() { cancelled_.store(true, std::memory_order_relaxed); }
  /// Lets go of the arena, the scratch memory and the plans.
  void trim();

  /// Trims, and makes later runs need less at some cost in time. Returns false if they cannot.
  bool economize();
  void stop_economizing();

 protected:
  // A forecast goes the same way, but has no data to compute or decide with.
  virtual Status run_segment(uint32_t segment);
  virtual Status run_dynamic(NodeId id);
  virtual Status run_if(NodeId id);
  virtual Status run_while(NodeId id);

  Status run_nodes(const LoadedModel::Subgraph& subgraph);
  /// Gives a kernel's result its memory.
  Status provide(ValueId result);

  // Between iterations, a loop's state is in the node's own results.
  Status enter_loop(NodeId id);
  Status run_condition(const LoadedModel::Node& loop);
  Status run_body(const LoadedModel::Node& loop);
  void leave_loop(const LoadedModel::Node& loop);

  /// Makes `destination` the same tensor as `value`, with its own hold on the bytes.
  Status share(ValueId value, Slot& destination);
  /// Does the same for a subgraph's argument, which takes no hold if its data is never read.
  Status pass(ValueId value, ValueId argument);
  /// Moves a subgraph's results into those of its node.
  Status take_results(const LoadedModel::Subgraph& subgraph, IdRange destinations);
  /// Releases those of the values whose owners have this death.
  void release(const auto& values, NodeId death) {
    for (const ValueId value : values) release_if_dead(value, death);
  }
  void release_after(NodeId id);

  const LoadedModel& model_;
  Memory& memory_;
  const Schedule schedule_;
  Executor executor_;
  Planner planner_;

 private:
  /// What is tried, one after the other, when a run does not fit under the cap.
  enum class Economy : uint8_t {
    none,
    /// It starts without what earlier runs have left.
    afresh,
    /// Each value gets memory of its own for as long as it lives, which leaves no gaps.
    without_arena,
    /// Also, smaller tensors go in thinner bands, and kernels choose methods by their memory.
    utmost,
  };

  bool has_arena() const { return economy_ < Economy::without_arena; }
  Status check_cancelled();
  Status run_main(std::span<const Slot* const> inputs, std::span<Slot> outputs);
  Status run_singly(IdRange nodes);
  Status run_pipeline(Pipelines& pipelines, const Pipelines::Pipeline& pipeline);
  /// Clears `empty` if any has elements.
  Status provide_results(NodeId id, bool& empty);
  Status run_boundary(NodeId id);
  Status decide(const LoadedModel::Node& node, ValueId condition, bool& truth);
  void release_if_dead(ValueId value, NodeId death);

  /// All segments share it: nothing in it outlives one.
  Buffer arena_;
  Economy economy_ = Economy::none;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace pith::runtime

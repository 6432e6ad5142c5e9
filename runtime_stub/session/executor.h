// Holds a tensor for each of a model's values, and runs single nodes on them.
#pragma once

#include <pith/pith.h>

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime_stub/kernels/kernel.h"
#include "runtime_stub/model/model.h"
#include "runtime_stub/session/memory.h"
#include "runtime_stub/session/schedule.h"
#include "runtime_stub/session/work_sharing.h"
#include "runtime_stub/system/cores.h"
#include "runtime_stub/system/thread_pool.h"

namespace pith::runtime {

/// A tensor that keeps its bytes alive, where they are a buffer's. Its shape outlasts its data.
struct Slot : Tensor {
  /// Gives it new memory for its type and shape.
  Status allocate(Memory& memory);
  /// Replaces the bytes that it views with a copy in new memory.
  Status own_copy(Memory& memory);

  Buffer buffer;
};

/// What runs the `custom` nodes of one domain and name. It allocates their results.
class CustomOperator {
 public:
  virtual ~CustomOperator() = default;
  virtual Status run(const KernelCall& call) = 0;
};

class Executor final : public KernelContext {
 public:
  Executor(const LoadedModel& model, const Schedule& schedule, Memory& memory,
           const pith_session_options& options);

  Status start_threads(system::Cores cores);
  /// Has the calling thread do `work` on the fast cores, unless the app provides the threads.
  Status on_fast_cores(FunctionRef<Status()> work) const;
  void bind(std::string domain, std::string name, std::unique_ptr<CustomOperator> implementation);

  Slot& slot(ValueId value) { return slots_[value]; }

  /// Sets the shapes of a node's results from its operands.
  Status infer(NodeId id);
  /// Runs a node's kernel. Unless that is dynamic, its results have their shapes and memory.
  Status call(NodeId id) { return call(id, whole_call(id)); }
  /// Runs it on other tensors than the node's own, such as some of their rows.
  Status call(NodeId id, const KernelCall& call);
  /// Returns the most scratch memory that such a call may take, on any processor and in any build.
  /// Gives a dynamic operator's results their largest shapes.
  uint64_t measure(NodeId id, const KernelCall& call);
  Status reserve_scratch(uint64_t bytes) { return memory_.reserve(bytes, scratch_); }
  const KernelCall& whole_call(NodeId id) const { return calls_[id].call; }

  /// Forgets the overflows of an earlier run. The inputs must last until this one ends.
  void begin_run(const Slot* const* inputs) {
    inputs_ = inputs;
    allowed_overflow_.reset();
    has_spread_ = false;
  }
  /// Takes a buffer whose bytes now also start `copy`. A state that lies there goes over to the
  /// copy, so that a run does not hold the outgrown buffers of all its caches at once.
  void move_state(const Buffer& outgrown, const Slot& copy);
  /// Fails if an overflow that the model allows may have spoilt its output.
  Status check_output(const Tensor& output) const;

  /// Lets go of every buffer that a value has outside of a plan, as is due after a failure.
  void release_buffers();
  void release_scratch() { scratch_.reset(); }

  size_t workers() const override { return sharing_.workers(); }
  void parallel_for(int64_t count, int64_t grain, Task task) override;
  Status allocate(Tensor& result, const Shape& shape) override;
  Status extend(Tensor& result, const Shape& shape, const Tensor& prefix) override;
  NodeState& node_state() override { return calls_[running_].state; }

 private:
  struct PreparedCall {
    /// Is null for views, control flow and custom nodes.
    KernelFunction run;
    KernelCall call;
    /// Whether it is watched for overflows.
    bool is_checked;
    NodeState state = {};
  };

  struct Binding {
    std::string domain;
    std::string name;
    std::unique_ptr<CustomOperator> implementation;
  };

  void* scratch_bytes(size_t bytes) override;
  Status dispatch(const KernelCall& call);
  Status call_watched(KernelFunction run, const KernelCall& call);
  Status call_checked(KernelFunction run, const KernelCall& call);
  Status follow_overflow(const KernelCall& call);
  Status check_unspoilt(const Tensor& tensor, double most) const;
  Status call_profiled(const KernelCall& call);
  Status call_custom(const KernelCall& call);

  const LoadedModel& model_;
  const Schedule& schedule_;
  Memory& memory_;
  pith_session_options options_;
  system::Cores cores_;
  ThreadPool pool_{cores_};
  WorkSharing sharing_;
  std::vector<Binding> bindings_;

  const Slot* const* inputs_ = nullptr;
  std::vector<Slot> slots_;
  /// The lists that `calls_` view.
  std::vector<const Tensor*> operands_;
  std::vector<Tensor*> results_;
  std::vector<PreparedCall> calls_;
  NodeId running_ = 0;
  /// Whether any worker has met an overflow in the running node.
  std::atomic<bool> overflowed_ = false;
  /// A node of this run that has overflowed, where the model `allows_infinity`.
  std::optional<NodeId> allowed_overflow_;
  /// Whether a node has computed with infinity since. Until then, that is the right rounding.
  bool has_spread_ = false;

  /// What a kernel wants beyond `scratch_`, as one that was not measured may, comes from buffers of
  /// its own, and `scratch_` then grows.
  Buffer scratch_;
  uint64_t scratch_wanted_ = 0;
  std::vector<Buffer> extra_scratch_;
  /// Why a kernel got none.
  Status scratch_failure_;
};

}  // namespace pith::runtime

// What a run will need, worked out from its inputs' shapes alone.
//
// The interpreter goes its usual way through the graph, with a memory that only counts, so every
// lifetime and every rounding is a session's own. A value that is not known has no data. Small ones
// that follow from shapes and constants are computed, which settles sizes, counters and many
// conditions. Where the data would decide, it takes the largest result and both branches.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime_stub/forecast/container_bounds.h"
#include "runtime_stub/session/interpreter.h"

namespace pith::runtime {

/// The parts of a session's memory, each at its largest.
struct MemoryNeeds {
  uint64_t total() const { return arena + scratch + planned + pooled; }
  /// Makes it serve the runs of `other` too, in any order.
  void include(const MemoryNeeds& other);

  uint64_t arena = 0;
  uint64_t scratch = 0;
  uint64_t planned = 0;
  uint64_t pooled = 0;
};

struct Forecast {
  bool is_bounded() const { return unbounded_at == nullptr; }

  MemoryNeeds memory;
  uint64_t multiply_adds = 0;
  /// The node at which the data decide sizes without a bound. Both figures are then too low.
  const LoadedModel::Node* unbounded_at = nullptr;
  /// A loop that multiplies, and whose trips have no bound. The multiply-adds are then too low.
  const LoadedModel::Node* endless_loop = nullptr;
  /// These are left out where the data decide any.
  std::vector<Shape> output_shapes;
  /// How many nodes it went through, which is what it cost.
  uint64_t steps = 0;
};

/// Holds the memory, which must outlive the interpreter that a `Forecaster` also is.
struct CountingMemory {
  Memory counted{Memory::Counting()};
};

class Forecaster final : private CountingMemory, private Interpreter {
 public:
  Forecaster(const LoadedModel& model, size_t threads)
      : Interpreter(model, counted, {.threads = threads}) {}

  /// Takes a shape for each input, and fails if no run could take them. The items of sequences and
  /// optionals are found in `given`. If that is empty, each has one item of its shape.
  Status forecast(std::span<const Shape> shapes, std::span<const Slot* const> given,
                  Forecast& forecast);

 private:
  // forecaster.cpp
  Status run_with_ports(std::span<const Shape> shapes, std::span<const Slot* const> given);
  Status run_segment(uint32_t segment) override;
  Status run_dynamic(NodeId id) override;
  Status infer(NodeId id);
  Status run_kernel(NodeId id);
  bool can_compute(const LoadedModel::Node& node);
  const Slot* deciding_operand(const LoadedModel::Node& node);
  Status count_room(const LoadedModel::Node& reserve);
  /// Gives the result its operand's buffer, if room was reserved there.
  bool fills_room(const LoadedModel::Node& append);
  /// Gives a slot a buffer for its shape, and no data.
  Status count_buffer(Slot& slot);
  /// Notes that from here on, shapes are upper bounds.
  void assume_largest(const LoadedModel::Node& node);
  Status give_up(const LoadedModel::Node& node);

  // control_flow.cpp
  Status run_if(NodeId id) override;
  Status run_while(NodeId id) override;
  Status try_branch(const LoadedModel::Node& node, size_t index, std::span<Slot> captures);
  /// Makes `tensor` stand for both what it is and `other`.
  void cover(const LoadedModel::Node& node, const Tensor& other, Tensor& tensor);
  /// Does the same, and counts a buffer if it grows.
  Status merge(const LoadedModel::Node& node, const Tensor& other, Slot& slot);
  std::optional<bool> truth_of(ValueId value);

  Forecast* forecast_ = nullptr;
  ContainerBounds containers_;
  /// The first node whose results' shapes are only upper bounds.
  const LoadedModel::Node* assumed_at_ = nullptr;
  /// Counts the conditions that were left open only because their known part did not settle them,
  /// as a loop's is while its counter is below the limit.
  uint64_t half_known_conditions_ = 0;
};

}  // namespace pith::runtime

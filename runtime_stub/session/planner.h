// Works out a segment's shapes and the places of its values, and remembers them while they hold.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime_stub/session/arena_layout.h"
#include "runtime_stub/session/executor.h"
#include "runtime_stub/session/pipelines.h"

namespace pith::runtime {

class Planner {
 public:
  /// Where a kernel's result lies.
  struct Placement {
    uint64_t bytes = 0;
    /// The place in the arena of a value that is kept there.
    uint64_t offset = 0;
    /// An operand's owner that dies at this node, and that the kernel may overwrite.
    ValueId donor = no_value;
    /// An index into `buffers_`, while planning.
    uint32_t buffer = 0;
  };

  Planner(const LoadedModel& model, const Schedule& schedule, Memory& memory, Executor& executor);

  /// Gives the segment's results their shapes and placements, and its planned values their data.
  /// Costs one comparison for each of its inputs where those are as they last were.
  /// `infer` sets the shapes of a node's results.
  Status prepare(uint32_t segment, FunctionRef<Status(NodeId)> infer);
  Status prepare(uint32_t segment) {
    return prepare(segment, [this](NodeId id) { return executor_.infer(id); });
  }

  const Placement& placement(ValueId value) const { return placements_[value]; }
  uint64_t arena_bytes(uint32_t segment) const { return plans_[segment].arena_bytes; }
  uint64_t scratch_bytes(uint32_t segment) const { return plans_[segment].scratch_bytes; }

  Pipelines& pipelines(uint32_t segment) { return *plans_[segment].pipelines; }

  /// Drops every plan, with its values.
  void forget();

 private:
  struct Plan {
    /// These are made when the segment is first planned.
    std::optional<Pipelines> pipelines;
    bool valid = false;
    /// The shapes of the segment's inputs.
    std::vector<Shape> shapes = {};
    /// The bytes of the values that it watches.
    std::string contents = {};
    uint64_t arena_bytes = 0;
    /// The most that any one kernel takes.
    uint64_t scratch_bytes = 0;
  };

  bool still_holds(const Schedule::Segment& segment, const Plan& plan) const;
  void remember(const Schedule::Segment& segment, Plan& plan) const;
  Status find_data(NodeId id, Plan& plan);
  Status evaluate(NodeId id, Plan& plan);
  bool has_elements(NodeId id) const;
  void place(NodeId id, ValueId result, Pipelines& pipelines);
  ValueId find_donor(NodeId id, ValueId result) const;

  const LoadedModel& model_;
  const Schedule& schedule_;
  Memory& memory_;
  Executor& executor_;
  std::vector<Plan> plans_;
  std::vector<Placement> placements_;
  ArenaLayout layout_;
  std::vector<ArenaLayout::Buffer> buffers_;
};

}  // namespace pith::runtime

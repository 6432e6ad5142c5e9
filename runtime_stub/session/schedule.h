// What can be settled about running a model before any shape is known: where its subgraphs are cut
// into segments, where each value is kept, and when it dies.
//
// A segment is a series of nodes whose shapes can all be worked out before the first of them runs.
// It ends at control flow, at a dynamic operator, and before a node that reads sizes from data that
// the segment itself computes. Sizes that follow from shapes and constants alone are computed while
// planning, and so cut nothing.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime_stub/model/model.h"

namespace pith::runtime {

struct Schedule {
  enum class Storage : uint8_t {
    /// A constant, or a view, whose bytes are its owner's.
    borrowed,
    /// It is read only within the segment that computes it.
    arena,
    /// It outlives its segment, or has none.
    buffer,
    /// It is computed while planning, and kept with the plan.
    planned,
  };

  // Deaths that are not at a node.

  /// An argument whose data nothing reads.
  static constexpr NodeId unread = UINT32_MAX;
  /// A result of its subgraph.
  static constexpr NodeId at_exit = UINT32_MAX - 1;
  /// An argument that a loop binds once for all iterations.
  static constexpr NodeId after_loop = UINT32_MAX - 2;

  struct Value {
    /// The value whose bytes it views, or else itself. The other fields are of owners only.
    ValueId owner = 0;
    /// The last node that reads its data, through any view, or else the node that computes it.
    NodeId death = unread;
    Storage storage = Storage::borrowed;
  };

  enum class Role : uint8_t {
    kernel,
    view,
    /// Its kernel runs while planning.
    planned,
    /// Control flow or a dynamic operator, which stands between segments.
    boundary,
  };

  struct Node {
    Role role = Role::kernel;
    /// Whether a value that is kept in a buffer dies here.
    bool frees_buffers = false;
    /// The segment that it is in, unless it is a boundary.
    uint32_t segment = 0;
  };

  /// Its plan depends only on the shapes of its `inputs` and the contents of those `watched`.
  struct Segment {
    IdRange nodes;
    std::vector<ValueId> inputs;
    std::vector<ValueId> watched;
  };

  explicit Schedule(const LoadedModel& model);

  const Value& owner_of(ValueId value) const { return values[values[value].owner]; }

  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<Segment> segments;
};

}  // namespace pith::runtime

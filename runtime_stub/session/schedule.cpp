#include "runtime_stub/session/schedule.h"

#include <algorithm>
#include <utility>

namespace pith::runtime {
namespace {

using Role = Schedule::Role;
using Storage = Schedule::Storage;

Role role_of(Op op) {
  if (op == Op::if_ || op == Op::while_ || op == Op::fail || has(op, trait::dynamic)) {
    return Role::boundary;
  }
  return has(op, trait::view) ? Role::view : Role::kernel;
}

class Scheduler {
 public:
  Scheduler(const LoadedModel& model, Schedule& schedule)
      : model_(model), schedule_(schedule), facts_(model.values.size()) {}

  void run() {
    for (ValueId id = 0; id < model_.values.size(); ++id) {
      schedule_.values[id].owner = id;
      facts_[id].follows_from_shapes = id < model_.constants.size();
    }
    for (NodeId id = 0; id < model_.nodes.size(); ++id) classify(id);
    for (auto id = static_cast<NodeId>(model_.nodes.size()); id-- > 0;) plan_if_wanted(id);
    for (const LoadedModel::Subgraph& subgraph : model_.subgraphs) {
      cut(subgraph);
      find_lifetimes(subgraph);
    }
    for (const LoadedModel::Node& node : model_.nodes) {
      if (node.op == Op::while_) keep_captures(node);
    }
    for (const Schedule::Value& value : schedule_.values) {
      if (value.storage == Storage::buffer && value.death < model_.nodes.size()) {
        schedule_.nodes[value.death].frees_buffers = true;
      }
    }
  }

 private:
  static constexpr uint32_t no_segment = UINT32_MAX;

  struct Facts {
    bool follows_from_shapes = false;
    bool wanted_by_planner = false;
    uint32_t defined_in = no_segment;
    /// The latest segments that have it in their lists.
    uint32_t input_of = no_segment;
    uint32_t watched_by = no_segment;
  };

  /// Visits the owner of each operand whose data the node reads, and says if it holds sizes.
  void for_each_read(const LoadedModel::Node& node, const auto& visit) const {
    const OperatorInfo& row = info(node.op);
    if (row.has(trait::shape_only)) return;
    for (size_t position = row.has(trait::view) ? 1 : 0; position < node.operands.size();
         ++position) {
      const ValueId operand = node.operands[position];
      if (operand == no_value) continue;
      visit(schedule_.values[operand].owner, row.size_operands.contains(position));
    }
  }

  void classify(NodeId id) {
    const LoadedModel::Node& node = model_.nodes[id];
    const Role role = schedule_.nodes[id].role = role_of(node.op);
    if (role == Role::view) {
      schedule_.values[node.results[0]].owner = schedule_.values[node.operands[0]].owner;
      return;
    }
    bool follows = role == Role::kernel && !has(node.op, trait::impure);
    for_each_read(node, [&](ValueId owner, bool) { follows &= facts_[owner].follows_from_shapes; });
    for (const ValueId result : node.results) {
      facts_[result].follows_from_shapes = follows;
      schedule_.values[result].death = id;
      schedule_.values[result].storage = role == Role::kernel ? Storage::arena : Storage::buffer;
    }
  }

  /// Must come after all of the node's users.
  void plan_if_wanted(NodeId id) {
    const LoadedModel::Node& node = model_.nodes[id];
    const bool planned = std::ranges::any_of(node.results, [&](ValueId result) {
      return facts_[result].wanted_by_planner && facts_[result].follows_from_shapes;
    });
    for_each_read(node, [&](ValueId owner, bool sizes) {
      facts_[owner].wanted_by_planner |= sizes || planned;
    });
    if (!planned) return;
    schedule_.nodes[id].role = Role::planned;
    for (const ValueId result : node.results) schedule_.values[result].storage = Storage::planned;
  }

  bool reads_sizes_computed_in(uint32_t segment, const LoadedModel::Node& node) const {
    bool found = false;
    for_each_read(node, [&](ValueId owner, bool sizes) {
      found |= sizes && facts_[owner].defined_in == segment &&
               schedule_.values[owner].storage != Storage::planned;
    });
    return found;
  }

  void cut(const LoadedModel::Subgraph& subgraph) {
    uint32_t open = no_segment;
    for (const NodeId id : subgraph.nodes) {
      if (schedule_.nodes[id].role == Role::boundary) {
        open = no_segment;
        continue;
      }
      if (open == no_segment || reads_sizes_computed_in(open, model_.nodes[id])) {
        open = static_cast<uint32_t>(schedule_.segments.size());
        schedule_.segments.push_back({.nodes = IdRange(id, id)});
      }
      add_to_segment(open, id);
      // A cache has a new shape in each step, but what follows its attention need not be replanned.
      if (model_.nodes[id].attributes.flag("k_cached")) open = no_segment;
    }
  }

  void add_to_segment(uint32_t index, NodeId id) {
    const LoadedModel::Node& node = model_.nodes[id];
    Schedule::Segment& segment = schedule_.segments[index];
    segment.nodes = IdRange(*segment.nodes.begin(), id + 1);
    schedule_.nodes[id].segment = index;

    const auto list_if_outside = [&](ValueId value, uint32_t& latest, std::vector<ValueId>& list) {
      if (value < model_.constants.size() || facts_[value].defined_in == index) return;
      if (std::exchange(latest, index) != index) list.push_back(value);
    };
    for (const ValueId operand : node.operands) {
      if (operand != no_value) list_if_outside(operand, facts_[operand].input_of, segment.inputs);
    }
    for_each_read(node, [&](ValueId owner, bool sizes) {
      if (sizes || schedule_.nodes[id].role == Role::planned) {
        list_if_outside(owner, facts_[owner].watched_by, segment.watched);
      }
    });
    for (const ValueId result : node.results) facts_[result].defined_in = index;
  }

  void extend_life(ValueId owner, NodeId death, uint32_t segment) {
    Schedule::Value& value = schedule_.values[owner];
    value.death = death;
    if (value.storage == Storage::arena && facts_[owner].defined_in != segment) {
      value.storage = Storage::buffer;
    }
  }

  void find_lifetimes(const LoadedModel::Subgraph& subgraph) {
    for (const ValueId argument : subgraph.arguments) {
      schedule_.values[argument].storage = Storage::buffer;
    }
    for (const NodeId id : subgraph.nodes) {
      const Schedule::Node& node = schedule_.nodes[id];
      const uint32_t segment = node.role == Role::boundary ? no_segment : node.segment;
      for_each_read(model_.nodes[id],
                    [&](ValueId owner, bool) { extend_life(owner, id, segment); });
    }
    for (const ValueId result : subgraph.results) {
      extend_life(schedule_.values[result].owner, Schedule::at_exit, no_segment);
    }
  }

  void keep_captures(const LoadedModel::Node& loop) {
    for (const uint32_t subgraph : loop.subgraphs) {
      const IdRange arguments = model_.subgraphs[subgraph].arguments;
      for (size_t position = loop.results.size(); position < arguments.size(); ++position) {
        schedule_.values[arguments[position]].death = Schedule::after_loop;
      }
    }
  }

  const LoadedModel& model_;
  Schedule& schedule_;
  std::vector<Facts> facts_;
};

}  // namespace

Schedule::Schedule(const LoadedModel& model)
    : values(model.values.size()), nodes(model.nodes.size()) {
  Scheduler(model, *this).run();
}

}  // namespace pith::runtime

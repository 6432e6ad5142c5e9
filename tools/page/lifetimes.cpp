// The runtime's schedule says when each tensor dies. Its planner says which are overwritten in
// place or kept in bands, for each segment that can be planned without data. In the others, every
// tensor counts whole.

#include "tools/page/lifetimes.h"

#include <algorithm>
#include <map>

#include "runtime_stub/session/planner.h"

namespace pith {
namespace {

using runtime::NodeId;
using runtime::Schedule;
using runtime::ValueId;
using Subgraph = runtime::LoadedModel::Subgraph;

class Tracer {
 public:
  Tracer(const runtime::LoadedModel& model, const StoredGraph& typed, size_t threads)
      : model_(model),
        typed_(typed),
        schedule_(model),
        executor_(model, schedule_, memory_, {.threads = threads}),
        planner_(model, schedule_, memory_, executor_),
        step_of_(model.nodes.size()),
        planned_(model.nodes.size()) {}

  Lifetimes trace() {
    visit(model_.subgraphs.front());
    for (const auto& [value, tensor] : tensors_) {
      if (tensor.bytes > 0 && tensor.first <= tensor.last) result_.tensors.push_back(tensor);
    }
    return std::move(result_);
  }

 private:
  void visit(const Subgraph& graph) {
    for (const NodeId id : graph.nodes) {
      const runtime::LoadedModel::Node& node = model_.nodes[id];
      if (node.op == Op::if_ || node.op == Op::while_) {
        for (const uint32_t nested : node.subgraphs) visit(model_.subgraphs[nested]);
      }
      step_of_[id] = std::ssize(result_.steps);
      result_.steps.push_back(id);
    }
    plan(graph);
    for (const NodeId id : graph.nodes) {
      for (const ValueId result : model_.nodes[id].results) add(id, result, graph.nodes.back());
    }
  }

  void plan(const Subgraph& graph) {
    // A planned value has its data only if all the segments before have been planned.
    bool unbroken = true;
    const auto has_data = [&](ValueId value) {
      return unbroken && schedule_.values[value].storage == Schedule::Storage::planned;
    };
    const auto set_shape = [&](ValueId value) {
      const std::optional<Shape> shape = shape_of(value);
      if (shape) executor_.slot(value).shape = *shape;
      return shape.has_value();
    };
    for (const NodeId id : graph.nodes) {
      if (schedule_.nodes[id].role == Schedule::Role::boundary) continue;
      const Schedule::Segment& segment = schedule_.segments[schedule_.nodes[id].segment];
      if (id != segment.nodes.front()) continue;
      const bool planned = std::ranges::all_of(segment.watched, has_data) &&
                           std::ranges::all_of(segment.inputs, set_shape) &&
                           planner_.prepare(schedule_.nodes[id].segment).ok();
      for (const NodeId member : segment.nodes) planned_[member] = planned;
      unbroken &= planned;
    }
  }

  void add(NodeId id, ValueId value, NodeId last_node) {
    const Schedule::Value& kept = schedule_.values[value];
    if (kept.owner != value || kept.storage == Schedule::Storage::planned) return;
    const NodeId death = std::min(kept.death, last_node);
    Lifetimes::Tensor tensor = {value, 0, step_of_[band_around(id).front()],
                                step_of_[band_around(death).back()]};
    if (planned_[id]) {
      const runtime::Planner::Placement& placement = planner_.placement(value);
      tensor.bytes = placement.bytes;
      if (tensors_.contains(placement.donor)) tensors_[placement.donor].last = tensor.first - 1;
    } else if (const std::optional<Shape> shape = shape_of(value)) {
      tensor.bytes = element_count(*shape) * size_of(typed_.values[value]->element());
    } else {
      ++result_.unsized;
    }
    tensors_[value] = tensor;
  }

  /// Returns the nodes that take turns with this one, and so hold their memory together.
  runtime::IdRange band_around(NodeId id) {
    const runtime::Pipelines::Pipeline* pipeline =
        planned_[id] ? planner_.pipelines(schedule_.nodes[id].segment).containing(id) : nullptr;
    return pipeline != nullptr ? pipeline->nodes : runtime::IdRange(id, id + 1);
  }

  std::optional<Shape> shape_of(ValueId value) const {
    const Type& type = typed_.values[value]->type;
    const std::optional<Shape> shape = type.is_tensor() ? type.fixed_shape() : std::nullopt;
    return shape && is_within_limits(type.element, *shape) ? shape : std::nullopt;
  }

  const runtime::LoadedModel& model_;
  const StoredGraph& typed_;
  const Schedule schedule_;
  runtime::Memory memory_;
  runtime::Executor executor_;
  runtime::Planner planner_;
  std::vector<int64_t> step_of_;
  std::vector<bool> planned_;
  std::map<ValueId, Lifetimes::Tensor> tensors_;
  Lifetimes result_;
};

}  // namespace

Lifetimes find_lifetimes(const runtime::LoadedModel& model, const StoredGraph& typed,
                         size_t threads) {
  return Tracer(model, typed, threads).trace();
}

}  // namespace pith

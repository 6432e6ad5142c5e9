#include "runtime_stub/session/side_states.h"

#include <algorithm>

namespace pith::runtime {
namespace {

/// How a value's elements depend on one input's. Of several ways, the last in this list counts.
enum class Flow : uint8_t { none, unchanged, computed };

/// Follows one input's elements through the graph. Choosing a branch or giving a shape is no flow:
/// an encoder's cache is reshaped by the batch size of the tokens.
class FlowFromInput {
 public:
  FlowFromInput(const LoadedModel& model, size_t input)
      : model_(model), flows_(model.values.size()) {
    flows_[model.subgraphs[0].arguments[input]] = Flow::unchanged;
    follow(model.subgraphs[0]);
  }

  Flow into(const LoadedModel::State& state) const {
    return result(model_.subgraphs[0], state.output);
  }

 private:
  Flow result(const LoadedModel::Subgraph& graph, size_t index) const {
    return graph.results.empty() ? Flow::none : flows_[graph.results[index]];
  }

  void follow(const LoadedModel::Subgraph& graph) {
    for (const NodeId id : graph.nodes) {
      const LoadedModel::Node& node = model_.nodes[id];
      if (node.op == Op::if_) {
        follow_branches(node);
      } else {
        const Flow flow = flow_through(node);
        for (const ValueId value : node.results) flows_[value] = flow;
      }
    }
  }

  void follow_branches(const LoadedModel::Node& node) {
    for (const uint32_t index : node.subgraphs) {
      const LoadedModel::Subgraph& branch = model_.subgraphs[index];
      for (size_t i = 0; i < branch.arguments.size(); ++i) {
        flows_[branch.arguments[i]] = flows_[node.operands[i + 1]];
      }
      follow(branch);
      for (size_t i = 0; i < node.results.size(); ++i) {
        Flow& flow = flows_[node.results[i]];
        flow = std::max(flow, result(branch, i));
      }
    }
  }

  Flow flow_through(const LoadedModel::Node& node) const {
    if (node.op == Op::identity) return flows_[node.operands[0]];
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (node.operands[i] == no_value || info(node.op).size_operands.contains(i)) continue;
      if (flows_[node.operands[i]] != Flow::none) return Flow::computed;
    }
    return Flow::none;
  }

  const LoadedModel& model_;
  std::vector<Flow> flows_;
};

bool is_side_state(const LoadedModel& model, const LoadedModel::State& state,
                   std::span<const FlowFromInput> inputs) {
  const Flow own = inputs[state.input].into(state);
  if (own == Flow::computed || (own == Flow::none && !state.ignores_empty)) return false;
  for (const LoadedModel::State& other : model.states) {
    if (&other != &state && inputs[other.input].into(state) != Flow::none) return false;
  }
  // Later layers' caches also draw on the encoder, but the first layer's do not.
  return std::ranges::any_of(model.states, [&](const LoadedModel::State& cache) {
    const auto feeds_both = [&](const FlowFromInput& input) {
      return &input != &inputs[state.input] && input.into(state) != Flow::none &&
             input.into(cache) != Flow::none;
    };
    return cache.grows() && std::ranges::none_of(inputs, feeds_both);
  });
}

}  // namespace

std::vector<bool> find_side_states(const LoadedModel& model) {
  std::vector<FlowFromInput> inputs;
  for (size_t input = 0; input < model.inputs.size(); ++input) inputs.emplace_back(model, input);
  std::vector<bool> sides;
  for (const LoadedModel::State& state : model.states)
    sides.push_back(is_side_state(model, state, inputs));
  return sides;
}

}  // namespace pith::runtime

#include "converter/litert/gpu_forms/fitting.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include "converter/litert/delegates/gpu.h"
#include "converter/litert/delegates/partitions.h"
#include "converter/litert/gpu_forms/forms.h"

namespace pith::litert {
namespace {

// clang-format off
constexpr std::array<Form, 18> forms_in_order = {
    dequantize_pixels, pick_channels, slice_instead, tile_instead, cut_first, merge_uncut_axes,
    swap_branches, test_for_numbers, lift_scalars, order_sum, use_four_axes, merge_broadcast_axes,
    compare_last, spread_slope,
    // Products come late, to find the transposes before them free of reshapes.
    connect_fully, unfold_transposes, stack_rows, use_four_axes};
// clang-format on

/// RESHAPE(RESHAPE(x)) -> RESHAPE(x), or a view of x that has this shape already
void merge_reshapes(Subgraph& graph) {
  const Dataflow flow(graph);
  std::vector<TensorId> stand_ins(graph.tensors.size());
  std::iota(stand_ins.begin(), stand_ins.end(), 0);
  std::map<std::pair<TensorId, Sizes>, TensorId> views;
  for (Operator& op : graph.operators) {
    for (TensorId& id : op.inputs) id = stand_ins[id];
    if (op.builtin != Builtin::reshape) continue;
    TensorId& x = op.inputs[0];
    if (const Operator* earlier = flow.producer(x, Builtin::reshape)) x = earlier->inputs[0];
    const TensorId y = op.outputs[0];
    views.emplace(std::pair(x, flow[x].shape), x);
    const TensorId view = views.emplace(std::pair(x, flow[y].shape), y).first->second;
    if (flow[view].scales == flow[y].scales && !flow.is_output(y)) stand_ins[y] = view;
  }
  graph.prune();
}

/// If the delegate's side has the first turn, what it can do at once is cut off from all that waits
/// for a look-up on the processor. So such an operator goes first, where that saves a partition.
void start_on_processor(Subgraph& graph) {
  const auto picks = [&] {
    const Dataflow flow(graph);
    std::vector<bool> is_picked;
    for (const Operator& op : graph.operators)
      is_picked.push_back(verdict_on_gpu(op, flow).is_picked());
    return is_picked;
  };
  const std::vector<bool> is_picked = picks();
  const Dataflow flow(graph);
  const auto is_given = [&](TensorId id) { return flow.producer(id) == nullptr; };
  const auto begin = graph.operators.begin();
  const auto first = std::ranges::find_if(graph.operators, [&](const Operator& op) {
    return !is_picked[&op - &*begin] && !may_have_effect(op) &&
           std::ranges::all_of(op.inputs, is_given);
  });
  if (first == graph.operators.end() || !is_picked[0]) return;
  const size_t before = partitions(graph, is_picked).size();
  std::rotate(begin, first, first + 1);
  if (partitions(graph, picks()).size() >= before) std::rotate(begin, begin + 1, first + 1);
}

/// In a branch or a loop, the forms only keep harm off. More reshapes would be paid for in each
/// turn.
void fit_subgraph(Subgraph& graph, bool is_main) {
  if (is_main) {
    while (apply(cast_first, graph)) continue;
    merge_reshapes(graph);
    for (const Form form : forms_in_order) {
      if (apply(form, graph)) merge_reshapes(graph);
    }
  }
  apply(separate_border, graph);
  // Keeping one operator off may change the verdict on its neighbour.
  while (apply(keep_off, graph)) continue;
  start_on_processor(graph);
}

}  // namespace

void fit_to_gpu(TfliteModel& model) {
  if (has_late_sizes(model)) return;
  const bool is_open = has_open_inputs(model);
  for (Subgraph& graph : model.subgraphs) {
    // An app may still try the delegate with open sizes, and attention would then be wrong.
    if (is_open || std::ranges::any_of(graph.tensors, &Tensor::is_dynamic)) {
      apply(unfold_transposes, graph);
    } else {
      fit_subgraph(graph, &graph == model.subgraphs.data());
    }
  }
}

}  // namespace pith::litert

// The delegate takes a comparison only if it leads straight to a CAST or a SELECT_V2.
#include <algorithm>
#include <cmath>

#include "converter/litert/delegates/gpu.h"
#include "converter/litert/gpu_forms/forms.h"

namespace pith::litert {

using enum ElementType;
using enum Builtin;

const Operator* movable_comparison(TensorId booleans, const Dataflow& flow) {
  const Operator* test = flow.producer(booleans);
  if (test == nullptr || !is_comparison(test->builtin) || flow.only_reader(booleans) == nullptr) {
    return nullptr;
  }
  const auto can_move = [&](TensorId id) {
    const Tensor& x = flow[id];
    return x.element == f32 &&
           (x.data ? count_of(x) == 1 : count_of(x) == count_of(flow[booleans]));
  };
  return std::ranges::all_of(test->inputs, can_move) ? test : nullptr;
}

void compare_last(const Operator& op, Splice& splice) {
  if (op.builtin != reshape) return;
  const Operator* test = movable_comparison(op.inputs[0], splice.flow());
  const Sizes shape = splice.shape(op.outputs[0]);
  if (test == nullptr || shape.empty()) return;
  Operator moved = *test;
  moved.outputs = op.outputs;
  for (TensorId& id : moved.inputs) id = splice.reshaped(id, splice[id].data ? Sizes() : shape);
  splice.emit(std::move(moved));
}

void swap_branches(const Operator& op, Splice& splice) {
  if (op.builtin != select_v2) return;
  if (const Operator* negation = splice.flow().producer(op.inputs[0], logical_not)) {
    splice.emit({select_v2, {negation->inputs[0], op.inputs[2], op.inputs[1]}, {}, op.outputs});
  }
}

void test_for_numbers(const Operator& op, Splice& splice) {
  if (op.builtin != equal || op.inputs[0] != op.inputs[1] || splice[op.inputs[0]].element != f32) {
    return;
  }
  const TensorId infinity = splice.constant(Constant::of<float>({}, {INFINITY}));
  splice.emit({less_equal, {op.inputs[0], infinity}, {}, op.outputs});
}

}  // namespace pith::litert

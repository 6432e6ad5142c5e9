// Reductions over axes, and running totals along one.
#include <cmath>

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/operands.h"

namespace pith {
namespace {

/// Returns the axes as the primitives take them. To ONNX an empty list means all axes, by default.
Value* reduced_axes(NodeImport& node) {
  Value* axes = list_input(node, 1, "axes");
  if (node.flag("noop_with_empty_axes")) {
    return axes != nullptr ? axes : &node.builder().integers({});
  }
  if (axes == nullptr || !may_be_empty(*axes)) return axes;
  const Formula x = input_term(node, 0);
  const Formula rank_if_empty = where(equals(x.with(*axes).count(), 0), x.shape().size(0), 0);
  return &node.builder().concat({axes, rank_if_empty.iota()}, 0);
}

struct Reduction {
  explicit Reduction(NodeImport& node)
      : axes(reduced_axes(node)), keep_axes(node.flag("keepdims", true)) {}

  Formula apply(Op op, const Formula& x, bool keep) const {
    return x.with(x.builder().emit(op, {x, axes}, {{"keep_axes", keep}}));
  }
  Formula sum(const Formula& x) const { return apply(Op::reduce_sum, x, keep_axes); }

  Value* axes;
  bool keep_axes;
};

template <Op op>
void import_reduce(NodeImport& node) {
  const Reduction reduction(node);
  node.set_output(reduction.apply(op, input_term(node, 0), reduction.keep_axes));
}

/// Imports a sum with further steps, which narrow floats go through in float32.
template <Formula (*formula)(const Formula& x, const Reduction& reduction)>
void import_composite(NodeImport& node) {
  const Formula x = input_term(node, 0);
  const Reduction reduction(node);
  node.set_output(formula(promoted(x), reduction).cast(x.element()));
}

Formula l1(const Formula& x, const Reduction& reduction) { return reduction.sum(x.apply(Op::abs)); }

Formula sum_square(const Formula& x, const Reduction& reduction) { return reduction.sum(x * x); }

Formula l2(const Formula& x, const Reduction& reduction) {
  return sum_square(as_real(x), reduction).apply(Op::sqrt);
}

Formula log_sum(const Formula& x, const Reduction& reduction) {
  return reduction.sum(as_real(x)).apply(Op::log);
}

Formula log_sum_exp(const Formula& given, const Reduction& reduction) {
  const Formula x = as_real(given);
  const Formula largest = reduction.apply(Op::reduce_max, x, true);
  const Formula shift = where(largest.apply(Op::abs) < INFINITY, largest, 0);
  const Formula logarithm = reduction.sum((x - shift).apply(Op::exp)).apply(Op::log);
  // The sum alone would do, but LiteRT's sums end at the least finite float.
  return where(logarithm > -INFINITY, logarithm + shift.reshape({logarithm.shape()}), logarithm);
}

template <Op op>
void import_arg_extreme(NodeImport& node) {
  const Attributes attributes = {{"axis", node.integer("axis", 0)},
                                 {"keep_axes", node.flag("keepdims", true)},
                                 {"last", node.flag("select_last_index")}};
  node.set_output(input_term(node, 0).apply(op, {}, attributes));
}

template <Combine combine>
void import_accumulate(NodeImport& node) {
  const Attributes attributes = {{"combine", combine},
                                 {"exclusive", node.flag("exclusive")},
                                 {"reverse", node.flag("reverse")}};
  node.set_output(input_term(node, 0).apply(Op::accumulate, {input_term(node, 1)}, attributes));
}

/// Computes log(exp(a) + exp(b)), also of two equal infinities.
Formula log_add_exp(const Formula& a, const Formula& b) {
  const Formula larger = maximum(a, b);
  const Formula gap = minimum(a, b) - larger;
  return larger + where(equals(a, b), a.scalar(0), gap).activate(Activation::softplus);
}

// No one shift keeps every prefix's exponentials in range. So each round adds to every entry the
// one `reach` before it, which doubles the range that an entry covers.
void import_log_cum_sum_exp(NodeImport& node) {
  Builder& builder = node.builder();
  const Formula x = input_term(node, 0).cast(ElementType::f64);
  const int64_t axis = node.integer("axis", 0);
  expect_axis(x, axis);
  const Formula length = x.size(axis).squeeze({0});
  const Formula padded_positions = x.positions(axis) + 1;
  const auto round = [&](Builder& body, Value& /*iteration*/, const Values& state) {
    const Formula totals(body, *state[0]);
    const Formula reach(body, *state[1]);
    const Formula padded = totals.pad(axis, 1, 0, -INFINITY);
    const Formula earlier = maximum(padded_positions.within(body) - reach, 0);
    const Formula next = log_add_exp(totals, padded.gather(earlier, axis));
    const Formula doubled = reach * 2;
    return Builder::Iteration{&(doubled < length).value(), {next, doubled}};
  };
  const Formula is_needed = length > 1;
  const Values results = builder.emit_loop(nullptr, is_needed, {x, builder.integer(1)}, round);
  node.set_output(builder.cast(*results[0], node.input(0).element()));
}

}  // namespace

std::vector<Importer> reduction_importers() {
  return {
      {domain::onnx, "ArgMax", 1, import_arg_extreme<Op::arg_max>},
      {domain::onnx, "ArgMin", 1, import_arg_extreme<Op::arg_min>},
      {domain::onnx, "CumProd", 26, import_accumulate<Combine::mul>},
      {domain::onnx, "CumSum", 11, import_accumulate<Combine::add>},
      {domain::onnx, "LogCumSumExp", 29, import_log_cum_sum_exp},
      {domain::onnx, "ReduceL1", 1, import_composite<l1>},
      {domain::onnx, "ReduceL2", 1, import_composite<l2>},
      {domain::onnx, "ReduceLogSum", 1, import_composite<log_sum>},
      {domain::onnx, "ReduceLogSumExp", 1, import_composite<log_sum_exp>},
      {domain::onnx, "ReduceMax", 1, import_reduce<Op::reduce_max>},
      {domain::onnx, "ReduceMean", 1, import_reduce<Op::reduce_mean>},
      {domain::onnx, "ReduceMin", 1, import_reduce<Op::reduce_min>},
      {domain::onnx, "ReduceProd", 1, import_reduce<Op::reduce_prod>},
      {domain::onnx, "ReduceSum", 1, import_reduce<Op::reduce_sum>},
      {domain::onnx, "ReduceSumSquare", 1, import_composite<sum_square>},
  };
}

}  // namespace pith

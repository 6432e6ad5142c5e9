// Trees, distances, sets, sequences and exact products: whole operators that LiteRT lacks.
#include "converter/litert/rules/double_formulas.h"
#include "converter/litert/rules/families.h"
#include "optimizer/decompose/containers.h"
#include "optimizer/decompose/loops.h"
#include "optimizer/decompose/precautions.h"

namespace pith::litert {
namespace {

using enum ElementType;

// accumulate(x, axis), as a product of open length or a sum of f64 -> a loop that doubles its reach
Results accumulate_in_loop(const Match& match) {
  const bool multiplies = match.attributes.choice<Combine>("combine") == Combine::mul;
  if (!multiplies && !keeps_doubles(match)) return {};
  const auto axes = constant_axes(&match.node.input(1), match.rank());
  if (multiplies && axes && match.x().size(axes->front()).is_constant()) return {};
  const Formula axis = match[1].cast(i64).reshape({1}).apply(Op::mod, {1.0 * match.rank()});
  const Formula shape = match[0].shape();
  const auto count = [](const Formula& sizes) { return sizes.reduce(Op::reduce_prod, {0}, true); };
  const Formula size = shape.gather(axis);
  const Formula numbers = shape.positions(0);
  const Formula lines = match[0].reshape(
      {count(where(numbers < axis, shape, 1)), size, count(where(numbers > axis, shape, 1))});

  const auto shifted = [&](const Formula& x, const Formula& distance) {
    const Formula source =
        x.positions(1) + (match.attributes.flag("reverse") ? distance : -distance);
    const Formula within = maximum(minimum(source, x.size(1) - 1), 0);
    return where(equals(source, within).unsqueeze({1}), x.gather(within, 1), multiplies ? 1 : 0);
  };
  const auto step = [&](const Formula& /*turn*/, const Formula::List& state) -> Formula::List {
    return {state[0].apply(multiplies ? Op::mul : Op::add, {shifted(state[0], state[1])}),
            state[1] * 2};
  };
  const Formula one = size.scalar(1);
  std::vector<int64_t> distances;
  for (int64_t distance = 1; distance < INT32_MAX; distance *= 2) distances.push_back(distance);
  const Formula turns = (size.integers(distances) < size).cast(i64).sum(0);
  const Formula first = match.attributes.flag("exclusive") ? shifted(lines, one) : lines;
  return {repeat(turns, {first, one}, step)[0].reshape({shape})};
}

// op(x) on f64 -> cast(op(cast<f32>(x))) under --math fast, where op is only expanded on f32
Results sample_in_float32(const Match& match) {
  if (match.x().element != f64 || !match.builder.allows(Tier::fast)) return {};
  Values operands = match.node.inputs();
  for (Value*& operand : operands) {
    if (operand != nullptr && operand->element() == f64)
      operand = &match.builder.cast(*operand, f32);
  }
  return {match.again(operands).cast(f64)};
}

}  // namespace

std::vector<Rule> classical_rules() {
  return {
      graph_pass("flatten-containers", "a sequence or an optional -> vectors of elements and sizes",
                 flatten_containers),
      rule("expand-trees", "tree_leaves(x) -> a step down all trees at once, for each level",
           {Op::tree_leaves}, expand_trees),
      rule("subtract-for-distances", "|x|^2 + |v|^2 - 2 x v' in float64 -> sum((x - v)^2)",
           {Op::cast}, subtract_for_distances),
      rule("expand-determinant", "determinant(x) -> a loop of Gaussian elimination",
           {Op::determinant}, expand_determinant),
      rule("expand-unique", "unique(x) -> a stable sort, and a comparison of neighbours",
           {Op::unique}, expand_unique),
      rule("expand-integer-product", "conv or matmul of small integers -> exact products of digits",
           {Op::conv, Op::matmul}, expand_integer_product),
      rule("sample-in-float32", "dft(x) or a sampling on f64 -> the same on f32, under --math fast",
           {Op::dft, Op::roi_align, Op::resize, Op::grid_sample}, sample_in_float32),
      rule("accumulate-in-loop",
           "a running product, or sum of f64 -> a loop that doubles its reach", {Op::accumulate},
           accumulate_in_loop),
  };
}

}  // namespace pith::litert

// LiteRT only casts and reshapes float64. These rules compute exactly what they can of the rest.
// Under `--math fast` they leave all of it to float32.
#include "converter/litert/rules/doubles.h"

#include <algorithm>
#include <set>

#include "converter/litert/model/dataflow.h"
#include "converter/litert/rules/carriers.h"
#include "converter/litert/rules/double_formulas.h"
#include "converter/litert/rules/families.h"
#include "converter/litert/rules/soft_doubles.h"
#include "optimizer/ir/bounds.h"
#include "optimizer/ir/origins.h"

namespace pith::litert {
namespace {

using enum ElementType;

/// Whether the result is among the numbers that any float type has if it has the operands.
bool never_rounds(const Node& node) {
  return only_moves(node) || picks_by_order(node) ||
         is_among(node.op(), {Op::abs, Op::neg, Op::sign, Op::floor, Op::ceil, Op::round, Op::rem,
                              Op::is_nan, Op::equal, Op::less, Op::less_equal}) ||
         (is_among(node.op(), {Op::scatter_elements, Op::scatter_nd}) &&
          node.attributes().choice<Combine>("combine") == Combine::replace);
}

/// Whether it is one of the operators that IEEE 754 has rounded correctly.
bool rounds_once(Op op) {
  return is_among(op, {Op::add, Op::sub, Op::mul, Op::div, Op::reciprocal, Op::sqrt});
}

bool holds_only_floats(const Value& value) {
  if (const Constant* constant = value.constant()) {
    const auto is_float = [](double x) { return static_cast<float>(x) == x || x != x; };
    return constant->count() <= 1 << 16 && std::ranges::all_of(constant->reals(), is_float);
  }
  const Node* cast = value.producer(Op::cast);
  if (cast == nullptr) return false;
  const Value& source = cast->input(0);
  return is_real(source.element()) ? source.element() != f64
                                   : Bounds::of(source).magnitude() <= 0x1p24;
}

Results in_floats(const Match& match) {
  return on_carriers(
      match, [](const Formula& x) { return x.cast(f32); },
      [](const Formula& y) { return y.cast(f64); });
}

// op(cast<f64>(x)) -> cast<f64>(op(x)), where that is the same. With 53 bits, to round a sum, a
// product, a quotient or a root twice is to round it once.
Results narrow_doubles(const Match& match) {
  if (data_element(match.node) != f64) return {};
  const auto takes_floats = [](const Use& use) {
    return use.user->op() == Op::cast && use.user->output().element() == f32;
  };
  const bool is_same =
      never_rounds(match.node) || (rounds_once(match.node.op()) &&
                                   std::ranges::all_of(match.node.output().uses(), takes_floats));
  const auto is_narrow = [](const Value* x) {
    return x == nullptr || x->element() != f64 || holds_only_floats(*x);
  };
  if (!is_same || !std::ranges::all_of(match.node.inputs(), is_narrow)) return {};
  return in_floats(match);
}

/// In a search the two zeros are equal, and the first NaN wins.
Results search_doubles(const Match& match) {
  const Op op = match.node.op();
  const SoftDouble x(match[0]);
  const Formula ranks = where(x.is_nan(), op == Op::arg_min ? -0x1p63 : 0x1p63, x.rank());
  if (op != Op::top_k) return {match.on(ranks)};
  const Formula places =
      ranks.with(*match.builder.emit_all(op, {ranks, match[1]}, match.attributes)[1]);
  return {match[0].apply(Op::gather_elements, {places}, {{"axis", axis_of(match.node)}}), places};
}

Results pick_doubles(const Match& match) {
  const Op op = match.node.op();
  if (is_among(op, {Op::arg_min, Op::arg_max, Op::top_k})) return search_doubles(match);
  const bool takes_largest = op == Op::max || op == Op::reduce_max ||
                             match.attributes.choice<Combine>("combine") == Combine::max;
  return on_carriers(
      match, [&](const Formula& x) { return SoftDouble(x).key(takes_largest); },
      [](const Formula& key) { return SoftDouble::of_key(key); });
}

// op(x) on f64 -> integer arithmetic on the bits of x
Results compute_on_bits(const Match& match) {
  const Op op = match.node.op();
  if (!keeps_doubles(match) || !(never_rounds(match.node) || rounds_once(op))) return {};
  if (picks_by_order(match.node)) return pick_doubles(match);
  if (!match.node.has(trait::elementwise) || op == Op::select) return on_bits(match, i64);
  const SoftDouble a(match[0]);
  const SoftDouble b(match[match.node.inputs().size() - 1]);
  switch (op) {
    case Op::abs: return {a.absolute()};
    case Op::neg: return {a.negated()};
    case Op::sign: return {a.sign()};
    case Op::is_nan: return {a.is_nan()};
    case Op::floor:
    case Op::ceil:
    case Op::round: return {a.whole(op)};
    case Op::add: return {a.plus(b)};
    case Op::sub: return {a.plus(SoftDouble(b.negated()))};
    case Op::mul: return {a.times(b)};
    case Op::div: return {a.over(b)};
    case Op::rem: return {a.remainder(b)};
    case Op::reciprocal: return {SoftDouble(match[0].scalar(1)).over(a)};
    case Op::sqrt: return {a.square_root()};
    default: return {a.rank().apply(op, {b.rank()}) & (a.is_nan() | b.is_nan()).apply(Op::not_)};
  }
}

Roots with_views(Roots roots) {
  roots.ops.insert(roots.ops.end(), {Op::reshape, Op::squeeze, Op::unsqueeze});
  return roots;
}

/// Whether it computes new numbers in float64, which it could in float32 too.
bool rounds_doubles(const Node& node) {
  static const Roots typed = typed_roots();
  const bool is_numeric = std::ranges::count(typed.ops, node.op()) > 0 ||
                          is_among(node.op(), {Op::random, Op::resize, Op::grid_sample});
  return is_numeric && node.output().element() == f64 && !never_rounds(node);
}

}  // namespace

void round_own_doubles(Module& module) {
  // These are the ONNX nodes that take or give float64, and those that LiteRT cannot follow.
  std::set<std::string_view> declared = {""};
  std::set<std::string_view> inexpressible;
  std::vector<Node*> arithmetic;
  walk(module.body(), [&](Node& node) {
    for (const Value* x : node.inputs()) {
      if (x == nullptr || x->element() != f64 || x->constant() != nullptr) continue;
      const Node* source = x->producer() != nullptr ? x->producer() : x->region()->owner();
      const Node* reader = node.op() == Op::yield ? node.parent()->owner() : &node;
      if (first_origin(source) != first_origin(reader)) {
        declared.insert({first_origin(source), first_origin(reader)});
      }
    }
    if (!rounds_doubles(node)) return;
    arithmetic.push_back(&node);
    const bool is_exact =
        rounds_once(node.op()) ||
        is_among(node.op(), {Op::reduce_sum, Op::reduce_mean, Op::matmul, Op::exp, Op::log});
    if (!is_exact) inexpressible.insert(first_origin(&node));
  });
  for (Node* node : arithmetic) {
    if (declared.contains(first_origin(node)) || !inexpressible.contains(first_origin(node)))
      continue;
    Rewriter rewriter(*node, Tier::rounding);
    Values operands = node->inputs();
    for (Value*& x : operands) {
      if (x != nullptr && x->element() == f64) x = &rewriter.cast(*x, f32);
    }
    Attributes attributes = node->attributes();
    if (node->op() == Op::random) attributes.set({"to", f32});
    rewriter.replace(*node, rewriter.cast(rewriter.emit(node->op(), operands, attributes), f64));
    rewriter.finish();
  }
}

std::vector<Rule> double_rules() {
  return {
      rule("narrow-doubles", "op(cast<f64>(x)) -> cast<f64>(op(x)), where that is the same",
           with_views(typed_roots()), narrow_doubles),
      rule("compute-on-bits", "op(x) on f64 -> integer arithmetic on the bits of x", typed_roots(),
           compute_on_bits),
      rule("sum-doubles", "reduce_sum(x) on f64 -> a loop that adds halves",
           {Op::reduce_sum, Op::reduce_mean}, sum_doubles),
      rule("multiply-doubles", "matmul(a, b) on f64 -> a loop over columns and rows", {Op::matmul},
           multiply_doubles),
      rule("expand-on-doubles", "exp(x), log(x) or sigmoid(x) on f64 -> a series",
           {Op::exp, Op::log, Op::activation, Op::mod}, expand_on_doubles),
      rule("reduce-angles", "cast<f32>(sin(x)) on f64 -> sin(cast<f32>(rem(x, 2 pi))), and cos",
           {Op::sin, Op::cos}, reduce_angles),
      rule("draw-doubles", "random(shape) of f64 -> the bits of three draws of f32", {Op::random},
           draw_doubles),
  };
}

}  // namespace pith::litert

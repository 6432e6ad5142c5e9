// Arithmetic that does nothing, or that constants can do among themselves.
#include <algorithm>
#include <cmath>

#include "optimizer/ir/inference.h"
#include "optimizer/rewrite/rewriter.h"
#include "optimizer/rules/axes.h"
#include "optimizer/rules/families.h"

namespace pith {
namespace {

/// The two operands of a node, as the one that a rule has found and the other.
struct Operands {
  Value& found;
  Value& other;
};

/// Looks at the second operand, and then at the first where the order does not matter.
std::optional<Operands> find_operand(const Node& node, FunctionRef<bool(const Value&)> matches) {
  if (matches(node.input(1))) return Operands{node.input(1), node.input(0)};
  if (node.has(trait::commutative) && matches(node.input(0))) {
    return Operands{node.input(0), node.input(1)};
  }
  return std::nullopt;
}

std::optional<Operands> find_splat(const Node& node, double number) {
  return find_operand(node, [&](const Value& value) { return is_splat(value, number); });
}

std::optional<Operands> find_constant(const Node& node) {
  return find_operand(node, [](const Value& value) { return value.constant() != nullptr; });
}

/// Replaces a node with its other operand, to which the one found gives at most a shape.
bool drop_operand(Node& node, const std::optional<Operands>& operands, Rewriter& rewriter) {
  if (!operands) return false;
  rewriter.replace(node, rewriter.broadcast_against(operands->other, operands->found));
  return true;
}

// x * 1, x / 1 or pow(x, 1) -> x
bool drop_one(Node& node, Rewriter& rewriter) {
  return drop_operand(node, find_splat(node, 1), rewriter);
}

// x + 0 -> x, and x - 0 -> x
bool add_zero(Node& sum, Rewriter& rewriter) {
  const std::optional<Operands> operands = find_splat(sum, 0);
  if (operands && is_real(sum.output().element()) && !rewriter.allows(Tier::signed_zero)) {
    // Only -0 leaves both zeros as they are.
    const bool adds_negative_zero =
        std::signbit(splat_of(operands->found)->real(0)) == (sum.op() == Op::add);
    if (!adds_negative_zero) return false;
  }
  return drop_operand(sum, operands, rewriter);
}

// x and true -> x, and x or false -> x
bool logic_identity(Node& logic, Rewriter& rewriter) {
  if (logic.output().element() != ElementType::boolean) return false;
  return drop_operand(logic, find_splat(logic, logic.op() == Op::and_ ? 1 : 0), rewriter);
}

// x * 0 -> zeros
bool mul_zero(Node& product, Rewriter& rewriter) {
  const ElementType element = product.output().element();
  const std::optional<Operands> operands = find_splat(product, 0);
  if (!operands || (is_real(element) && !rewriter.allows(Tier::fast))) return false;
  Value& zero = rewriter.scalar(element, 0);
  if (const std::optional<Shape> shape = product.output().type.fixed_shape()) {
    Value& sizes = rewriter.integers({shape->begin(), shape->end()});
    rewriter.replace(product, rewriter.emit(Op::expand, {zero, sizes}));
  } else {
    Value& zeros = rewriter.broadcast_against(zero, operands->other);
    rewriter.replace(product, rewriter.broadcast_against(zeros, operands->found));
  }
  return true;
}

// -(-x) -> x, and likewise with not
bool double_negation(Node& outer, Rewriter& rewriter) {
  const Node* inner = outer.input(0).producer(outer.op());
  if (inner != nullptr) rewriter.replace(outer, inner->input(0));
  return inner != nullptr;
}

/// Whether every element is finite and has its type's full precision.
bool is_normal(const Constant& constant) {
  const int least_exponent = constant.element() == ElementType::f16   ? -14
                             : constant.element() == ElementType::f64 ? -1022
                                                                      : -126;
  return std::ranges::all_of(constant.reals(), [&](double number) {
    return std::isfinite(number) && std::abs(number) >= std::ldexp(1, least_exponent);
  });
}

// (x * a) * b -> x * (a * b)
bool merge_const_mul(Node& outer, Rewriter& rewriter) {
  const std::optional<Operands> second = find_constant(outer);
  const Node* inner = second ? second->other.producer(Op::mul) : nullptr;
  if (inner == nullptr || inner->output().uses().size() != 1) return false;
  const std::optional<Operands> first = find_constant(*inner);
  const bool real = is_real(outer.output().element());
  if (!first || (real && !rewriter.allows(Tier::rounding))) return false;

  const Values factors{first->found, second->found};
  const Type merged = infer(Operation{Op::mul, {}, factors, outer.module().sizes()})[0].type;
  if (less(first->found.type.count() + second->found.type.count(), merged.count()).holds()) {
    return false;
  }
  Value& product = rewriter.emit(Op::mul, factors);
  if (product.constant() == nullptr || (real && !is_normal(*product.constant()))) return false;
  rewriter.replace(outer, rewriter.emit(Op::mul, {first->other, product}));
  return true;
}

// reduce_sum(x) * (1 / n) -> reduce_mean(x), and likewise with / n
bool sum_to_mean(Node& scaling, Rewriter& rewriter) {
  const std::optional<Operands> operands = find_constant(scaling);
  const Node* sum = operands ? operands->other.producer(Op::reduce_sum) : nullptr;
  if (sum == nullptr || sum->output().uses().size() != 1 || !is_real(sum->output().element())) {
    return false;
  }
  const std::optional<Reduced> reduced = Reduced::by(*sum);
  if (!reduced || !is_shape_neutral(operands->found, sum->output())) return false;
  const auto count = static_cast<double>(reduced->count);
  const Value& rounded_share = rewriter.scalar(sum->output().element(), 1 / count);
  const double wanted = scaling.op() == Op::div ? count : rounded_share.constant()->real(0);
  if (wanted == 0 || !is_splat(operands->found, wanted)) return false;
  rewriter.replace(scaling, rewriter.emit(Op::reduce_mean, sum->inputs(), sum->attributes()));
  return true;
}

/// Aligns `term` with a reduction's result. Returns null if it varies along a reduced axis.
Value* against_result(Value& term, const Node& reduction, const Reduced& reduced,
                      Builder& builder) {
  const size_t missing = reduction.input(0).type.rank() - term.type.rank();
  std::vector<int64_t> own_axes;
  for (const int64_t axis : reduced.axes) {
    const int64_t own = axis - static_cast<int64_t>(missing);
    if (own >= 0 && term.type.size(own) != 1) return nullptr;
    if (own >= 0) own_axes.push_back(own);
  }
  return reduced.keeps_axes ? &term : &builder.squeeze(term, own_axes);
}

// reduce_mean(x + z) -> reduce_mean(x) + z, and reduce_sum(x + z) -> reduce_sum(x) + n * z
bool reduce_hoist_add(Node& reduction, Rewriter& rewriter) {
  const ElementType element = reduction.output().element();
  const bool sums = reduction.op() == Op::reduce_sum;
  if (is_real(element) ? !rewriter.allows(Tier::fast) : !sums) return false;
  const Node* add = reduction.input(0).producer(Op::add);
  const std::optional<Reduced> reduced = Reduced::by(reduction);
  if (add == nullptr || add->output().uses().size() != 1 || !reduced || reduced->count == 1) {
    return false;
  }
  for (const size_t side : {1, 0}) {
    Value& x = add->input(1 - side);
    if (!add->input(side).type.ranked() || !is_shape_neutral(add->input(side), x)) continue;
    Value* z = against_result(add->input(side), reduction, *reduced, rewriter);
    if (z == nullptr) continue;
    if (sums) {
      Value& count = rewriter.cast(rewriter.integer(reduced->count), element);
      z = &rewriter.emit(Op::mul, {z, count});
    }
    Value& rest =
        rewriter.emit(reduction.op(), {x, reduction.optional_input(1)}, reduction.attributes());
    rewriter.replace(reduction, rewriter.emit(Op::add, {rest, z}));
    return true;
  }
  return false;
}

}  // namespace

std::vector<Rule> arithmetic_rules() {
  return {
      rule("mul-zero", "x * 0 -> zeros; for floats only under fast", {Op::mul}, mul_zero),
      rule("mul-one", "x * 1 or x / 1 -> x", {Op::mul, Op::div}, drop_one),
      rule("add-zero", "x + 0 or x - 0 -> x; under exact only where a zero keeps its sign",
           {Op::add, Op::sub}, add_zero),
      rule("pow-one", "pow(x, 1) -> x", {Op::pow}, drop_one),
      rule("logic-identity", "x and true, or x or false -> x", {Op::and_, Op::or_}, logic_identity),
      rule("double-negation", "-(-x) or not(not(x)) -> x", {Op::neg, Op::not_}, double_negation),
      rule("merge-const-mul", "(x * a) * b -> x * (a * b); for floats not under exact", {Op::mul},
           merge_const_mul),
      rule("sum-to-mean", "reduce_sum(x) / n -> reduce_mean(x)", {Op::mul, Op::div}, sum_to_mean,
           Phase::simplify, Tier::rounding),
      rule("reduce-hoist-add",
           "reduce_sum(x + z) -> reduce_sum(x) + n * z; for floats only under fast",
           {Op::reduce_sum, Op::reduce_mean}, reduce_hoist_add),
  };
}

}  // namespace pith

// Elementwise functions that LiteRT lacks, in terms of those that it has.
#include <cfloat>
#include <cmath>

#include "converter/litert/rules/families.h"

namespace pith::litert {
namespace {

using enum ElementType;

Formula clamp(const Formula& x, float low, float high) {
  const Formula above = low == 0           ? x.activate(Activation::relu)
                        : low == -INFINITY ? x
                                           : maximum(x, low);
  return high == INFINITY ? above : minimum(above, high);
}

/// The second term makes up for the rounding of 1 + u.
Formula log_of_one_plus(const Formula& u) {
  const Formula w = u + 1;
  return w.apply(Op::log) + (u - (w - 1)) / w;
}

bool is_activation(const Node* node, Activation function) {
  return node != nullptr && node->op() == Op::activation &&
         node->attributes().choice<Activation>("activation") == function;
}

/// Whether it is the core of Mish. XNNPACK's tanh loses digits near 0, where this must not.
bool is_softplus_for_tanh(const Node* node) {
  return is_activation(node, Activation::softplus) &&
         is_activation(node->output().only_user(), Activation::tanh);
}

// activation(x) -> its formula
Results expand_activation(const Match& match) {
  const Formula x = match[0];
  if (x.element() != f32 || is_softplus_for_tanh(&match.node)) return {};
  if (const Node* softplus = x.value().producer(); is_softplus_for_tanh(softplus)) {
    const Formula growth = minimum(x.with(softplus->input(0)), 20).apply(Op::exp);
    const Formula excess = growth * (growth + 2);
    return {excess / (excess + 2)};
  }
  if (activation_builtin(match.attributes)) return {};
  const float alpha = match.attributes.real("alpha");
  const float beta = match.attributes.real("beta");
  switch (match.attributes.choice<Activation>("activation")) {
    case Activation::none: return {x};
    case Activation::clamp: return {clamp(x, alpha, beta)};
    case Activation::hard_sigmoid: return {clamp(x * alpha + beta, 0, 1)};
    case Activation::silu: return {x * x.activate(Activation::sigmoid)};
    case Activation::softplus:
      return {x.activate(Activation::relu) + log_of_one_plus((-x.apply(Op::abs)).apply(Op::exp))};
    case Activation::elu:
      return {x.activate(Activation::relu) + minimum(x, 0).activate(Activation::elu, 1) * alpha};
    default: return {};
  }
}

/// Returns the number if an operand of a sum or a maximum is one positive subnormal.
std::optional<double> subnormal_floor(const Node* node, size_t operand) {
  if (node == nullptr || (node->op() != Op::add && node->op() != Op::max)) return std::nullopt;
  const std::optional<Constant> splat = splat_of(node->input(operand));
  const bool is_subnormal = splat && splat->element() == f32 && splat->real(0) > 0 &&
                            splat->real(0) < FLT_MIN &&
                            is_shape_neutral(node->input(operand), node->input(1 - operand));
  return is_subnormal ? std::optional(splat->real(0)) : std::nullopt;
}

// log(x + tiny) -> max(log(x), log(tiny)), and y / (x + tiny) -> select(x = 0, y / tiny, y / x),
// since LiteRT takes a subnormal for the zero that it is there to keep away
Results keep_floor(const Match& match) {
  const bool is_log = match.node.op() == Op::log;
  const Node* floor = match.node.inputs().back()->producer();
  for (size_t side = 0; side < 2; ++side) {
    const std::optional<double> tiny = subnormal_floor(floor, side);
    if (!tiny) continue;
    const Formula x = match[0].with(floor->input(1 - side));
    if (!is_log) {
      const Formula is_floor = floor->op() == Op::max ? x <= 0 : equals(x, 0);
      return {where(is_floor, match[0] / (*tiny * 0x1p24) * 0x1p24, match[0] / x)};
    }
    const Formula lowest = x.scalar(*tiny).apply(Op::log);
    return {maximum((floor->op() == Op::max ? maximum(x, 0) : x).apply(Op::log), lowest)};
  }
  return {};
}

}  // namespace

std::vector<Rule> function_rules() {
  return {
      rule("keep-floor", "log(x + tiny) -> max(log(x), log(tiny)), for a subnormal",
           {Op::log, Op::div}, keep_floor),
      rule("expand-activation", "activation(x) -> its formula", {Op::activation},
           expand_activation),
      rule("expand-function", "erf(x), atan(x), ... -> a formula",
           {Op::reciprocal, Op::erf, Op::atan, Op::asin, Op::cosh, Op::sinh, Op::is_nan},
           expand_function),
      rule("expand-remainder", "rem(a, b) -> mod(|a|, |b|), with the sign of a", {Op::rem},
           expand_remainder),
      rule("expand-power", "pow(x, n) -> x * x * ..., or pow(x, cast(n))", {Op::pow}, expand_power),
      rule("expand-on-integers",
           "abs, sign, not or prelu on integers -> comparisons and arithmetic",
           {Op::abs, Op::sign, Op::not_, Op::prelu}, expand_on_integers),
  };
}

}  // namespace pith::litert

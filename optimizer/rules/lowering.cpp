// Operators spelled in simpler ones, on request. A native kernel is faster and more accurate.
#include <numbers>

#include "optimizer/ir/formula.h"
#include "optimizer/rewrite/rewriter.h"
#include "optimizer/rules/families.h"
#include "optimizer/rules/products.h"

namespace pith {
namespace {

// conv(x, W, b) -> conv(x, W) + b
bool split_conv_bias(Node& conv, Rewriter& rewriter) {
  if (conv.optional_input(2) == nullptr) return false;
  const Attributes plain =
      conv.attributes().with({{"activation", Activation::none}, {"alpha", 0.0F}, {"beta", 0.0F}});
  Value& sums = rewriter.emit(conv.op(), conv.inputs().first(2), plain);
  rewriter.replace(conv, emit_epilogue(rewriter, sums, conv));
  return true;
}

// dense(x, W, b) -> matmul(x, transpose(W)) + b
bool lower_gemm(Node& dense, Rewriter& rewriter) {
  Value& matrix = rewriter.transpose(dense.input(1), {1, 0});
  Value& sums = rewriter.emit(Op::matmul, {dense.input(0), matrix});
  rewriter.replace(dense, emit_epilogue(rewriter, sums, dense));
  return true;
}

// mod(a, b) -> rem(a, b), plus b where that has the other sign. So the sum cannot overflow.
bool lower_mod(Node& mod, Rewriter& rewriter) {
  const Formula a(rewriter, mod.input(0));
  const Formula b = a.with(mod.input(1));
  const Formula rest = a.apply(Op::rem, {b});
  Formula result = where(((rest < 0) & (b > 0)) | ((rest > 0) & (b < 0)), rest + b, rest);
  if (is_real(a.element()))
    result = where(equals(rest, 0), where(b < 0, a.scalar(-0.0), 0), result);
  rewriter.replace(mod, result);
  return true;
}

/// Returns an odd function of `x`, from its value at the magnitude of `x`.
Formula with_sign(const Formula& x, const Formula& magnitude) {
  return where(equals(x, 0), x, where(x < 0, -magnitude, magnitude));
}

/// Returns log(2x) where x is so large that x^2 + 1 and x^2 - 1 round to x^2, and else `moderate`.
Formula unless_large(const Formula& x, const Formula& moderate) {
  const double large = x.element() == ElementType::f64 ? 0x1p28 : 0x1p12;
  return where(x > large, x.apply(Op::log) + std::numbers::ln2, moderate);
}

Formula tangent(const Formula& x) { return x.apply(Op::sin) / x.apply(Op::cos); }

Formula arc_cosine(const Formula& x) {
  const Formula near_one = ((1 - x) / 2).apply(Op::sqrt).apply(Op::asin) * 2;
  return where(x > 0.5, near_one, std::numbers::pi / 2 - x.apply(Op::asin));
}

Formula area_sine(const Formula& x) {
  const Formula a = x.apply(Op::abs);
  const Formula square = a * a;
  return with_sign(x, unless_large(a, log1p(a + square / ((square + 1).apply(Op::sqrt) + 1))));
}

Formula area_cosine(const Formula& x) {
  const Formula t = x - 1;
  return unless_large(x, log1p(t + t.apply(Op::sqrt) * (x + 1).apply(Op::sqrt)));
}

Formula area_tangent(const Formula& x) {
  const Formula a = x.apply(Op::abs);
  return with_sign(x, log1p(a * 2 / (1 - a)) * 0.5);
}

/// Narrow floats compute in float32, and round once.
template <Formula (&formula)(const Formula&)>
bool lower_to(Node& node, Rewriter& rewriter) {
  const Formula x(rewriter, node.input(0));
  rewriter.replace(node, formula(widened(x)).cast(x.element()));
  return true;
}

Rule lowering(std::string_view name, std::string_view summary, Roots roots, Rule::Apply apply,
              std::vector<std::string_view> lowers, Tier tier = Tier::rounding) {
  Rule row = rule(name, summary, std::move(roots), std::move(apply), Phase::lower, tier);
  row.lowers = std::move(lowers);
  return row;
}

}  // namespace

std::vector<Rule> lowering_rules() {
  return {
      lowering("split-conv-bias", "conv(x, W, b) -> conv(x, W) + b", {Op::conv, Op::conv_transpose},
               split_conv_bias, {"Conv", "ConvTranspose", "MultiConv"}),
      lowering("lower-gemm", "dense(x, W, b) -> matmul(x, transpose(W)) + b", {Op::dense},
               lower_gemm, {"Gemm"}),
      lowering("lower-mod", "mod(a, b) -> rem(a, b), plus b where that has the other sign",
               {Op::mod}, lower_mod, {"Mod", "Remainder"}, Tier::exact),
      lowering("lower-tan", "tan(x) -> sin(x) / cos(x)", {Op::tan}, lower_to<tangent>, {"Tan"}),
      lowering("lower-acos", "acos(x) -> pi / 2 - asin(x), or a half-angle form near 1", {Op::acos},
               lower_to<arc_cosine>, {"Acos"}),
      lowering("lower-asinh", "asinh(x) -> log(x + sqrt(x * x + 1)), kept precise", {Op::asinh},
               lower_to<area_sine>, {"Asinh"}),
      lowering("lower-acosh", "acosh(x) -> log(x + sqrt(x * x - 1)), kept precise", {Op::acosh},
               lower_to<area_cosine>, {"Acosh"}),
      lowering("lower-atanh", "atanh(x) -> log((1 + x) / (1 - x)) / 2, kept precise", {Op::atanh},
               lower_to<area_tangent>, {"Atanh"}),
  };
}

}  // namespace pith

// Layer and RMS normalization, as exporters spell them out.
#include <algorithm>

#include "optimizer/rewrite/rewriter.h"
#include "optimizer/rules/axes.h"
#include "optimizer/rules/families.h"
#include "optimizer/rules/formulas.h"

namespace pith {
namespace {

/// The mean of x over some axes, which are in order and stay in its shape.
struct Mean {
  static std::optional<Mean> of(const Affine& value) {
    const Node* node = value.x->producer();
    if (node == nullptr || (node->op() != Op::reduce_mean && node->op() != Op::reduce_sum))
      return {};
    Value& x = node->input(0);
    if (!x.type.ranked() || !node->attributes().flag("keep_axes")) return std::nullopt;
    auto axes = constant_axes(node->optional_input(1), x.type.rank());
    if (!axes || axes->empty()) return std::nullopt;
    std::ranges::sort(*axes);
    Size count = 1;
    if (node->op() == Op::reduce_sum) {
      for (const int64_t axis : *axes) count = count * x.type.size(axis);
    }
    if (!is_rounded(value.factor * static_cast<double>(count.value()), 1)) return std::nullopt;
    return Mean{&x, *axes};
  }

  Value* x;
  std::vector<int64_t> axes;
};

/// Returns the mean that `value` is, if that is one of x.
std::optional<Mean> mean_of(Value& value, const Value& x) {
  const Affine affine = Affine::of(value);
  const std::optional<Mean> mean = Mean::of(affine);
  return mean && mean->x == &x && affine.offset == 0 ? mean : std::nullopt;
}

/// Returns the base of a power, also where that is written as a square root or a product.
Value* base_of(const Value& power, double exponent) {
  const Node* node = power.producer();
  if (node == nullptr) return nullptr;
  const bool matches =
      (node->op() == Op::pow && number_operand(*node, 1) == exponent) ||
      (node->op() == Op::sqrt && exponent == 0.5) ||
      (node->op() == Op::mul && exponent == 2 && &node->input(0) == &node->input(1));
  return matches ? &node->input(0) : nullptr;
}

/// x, with the mean of its squares over `axes` plus epsilon.
struct Spread {
  static std::optional<Spread> of(Value* value) {
    if (value == nullptr) return std::nullopt;
    const Affine affine = Affine::of(*value);
    const std::optional<Mean> mean = Mean::of(affine);
    Value* x = mean ? base_of(*mean->x, 2) : nullptr;
    if (x == nullptr || !x->type.ranked() || affine.offset < 0) return std::nullopt;
    return Spread{x, mean->axes, static_cast<float>(affine.offset)};
  }

  Value* x;
  std::vector<int64_t> axes;
  float epsilon;
};

/// Divides x by the root of its spread, moving the axes to the end and back if they are elsewhere.
Value& normalize(Builder& builder, const Spread& spread) {
  Value* x = spread.x;
  Op op = Op::rms_norm;
  if (const Node* sub = x->producer(Op::sub)) {
    if (const auto mean = mean_of(sub->input(1), sub->input(0));
        mean && mean->axes == spread.axes) {
      x = mean->x;
      op = Op::layer_norm;
    }
  }
  Permutation there = identity_permutation(x->type.rank());
  std::ranges::stable_partition(
      there, [&](int64_t axis) { return !std::ranges::binary_search(spread.axes, axis); });
  const Permutation back = inverse(there);
  const Attributes attributes{{"axis", -std::ssize(spread.axes)}, {"epsilon", spread.epsilon}};
  return builder.transpose(builder.emit(op, {builder.transpose(*x, there)}, attributes), back);
}

// d / sqrt(mean(d * d) + epsilon) -> rms_norm(d), or layer_norm(x) where d = x - mean(x)
bool fuse_normalization(Node& root, Rewriter& rewriter) {
  std::optional<Product> product = Product::of(root);
  if (!product) return false;
  const auto fuse = [&](Values& parts, double exponent) {
    for (Value* part : parts) {
      const std::optional<Spread> spread = Spread::of(base_of(*part, exponent));
      if (!spread || !product->remove(*spread->x)) continue;
      parts.erase(std::ranges::find(parts, part));
      rewriter.replace(root, product->emit(rewriter, normalize(rewriter, *spread)));
      return true;
    }
    return false;
  };
  return fuse(product->divisors, 0.5) || fuse(product->factors, -0.5);
}

/// Returns the other operand of a product that has this one.
Value* cofactor(const Value& product, const Value& factor) {
  const Node* mul = product.producer(Op::mul);
  if (mul == nullptr || std::ranges::count(mul->inputs(), &factor) != 1) return nullptr;
  return &mul->input(&mul->input(0) == &factor ? 1 : 0);
}

/// Returns `x - mean`, if the graph has worked that out before `node`.
Value* find_deviation(const Value& x, const Value& mean, const Node& node) {
  for (const Use& use : mean.uses()) {
    const Node& sub = *use.user;
    if (sub.op() == Op::sub && &sub.input(0) == &x && is_visible(sub.output(), node)) {
      return &sub.output();
    }
  }
  return nullptr;
}

// x * s + (b - mean(x) * s) -> (x - mean(x)) * s + b, which is how TensorFlow normalizes
bool centre_before_scaling(Node& add, Rewriter& rewriter) {
  if (add.output().element() != ElementType::f32) return false;
  for (const size_t side : {0, 1}) {
    const Node* scaled = add.input(side).producer(Op::mul);
    const Node* offset = add.input(1 - side).producer(Op::sub);
    if (scaled == nullptr || offset == nullptr) continue;
    for (Value* scale : scaled->inputs()) {
      Value* x = cofactor(scaled->output(), *scale);
      Value* mean = cofactor(offset->input(1), *scale);
      if (x == nullptr || mean == nullptr || !mean_of(*mean, *x)) continue;
      Value* deviation = find_deviation(*x, *mean, add);
      if (deviation == nullptr) continue;
      Value& product = rewriter.emit(Op::mul, {deviation, scale});
      rewriter.replace(add, rewriter.emit(Op::add, {product, offset->input(0)}));
      return true;
    }
  }
  return false;
}

/// Whether a parameter has one entry for each place in the axes that a normalization spans.
bool spans_axes(const Value& parameter, const Node& norm) {
  const Value& x = norm.output();
  if (!x.type.ranked() || !is_shape_neutral(parameter, x) || !parameter.type.ranked()) return false;
  const int64_t axis = norm.attributes().integer("axis");
  const int64_t spanned = axis < 0 ? -axis : std::ssize(*x.type.shape) - axis;
  const int64_t rank = std::ssize(*parameter.type.shape);
  for (int64_t back = 1; back <= std::max(rank, spanned); ++back) {
    const Size size = back <= rank ? parameter.type.size(-back) : 1;
    if (size != (back <= spanned ? x.type.size(-back) : 1)) return false;
  }
  return true;
}

// layer_norm(x) * scale + bias -> layer_norm(x, scale, bias)
bool fuse_norm_parameters(Node& root, Rewriter& rewriter) {
  const size_t slot = root.op() == Op::mul ? 1 : 2;
  for (const size_t side : {0, 1}) {
    const Node* norm = root.input(side).producer();
    if (norm == nullptr || norm->inputs().size() > slot) continue;
    const bool has_slot = norm->op() == Op::layer_norm || (norm->op() == Op::rms_norm && slot == 1);
    Value& parameter = root.input(1 - side);
    if (!has_slot || norm->output().uses().size() != 1 || !spans_axes(parameter, *norm)) continue;
    Values operands = norm->inputs();
    operands.resize(slot);
    operands.push_back(&parameter);
    rewriter.replace(root, rewriter.emit(norm->op(), operands, norm->attributes()));
    return true;
  }
  return false;
}

}  // namespace

std::vector<Rule> normalization_rules() {
  return {
      rule("fuse-normalization",
           "d / sqrt(mean(d * d) + epsilon) -> rms_norm(d), or layer_norm(x) for d = x - mean(x)",
           {Op::mul, Op::div, Op::neg}, fuse_normalization, Phase::fuse, Tier::rounding),
      rule("centre-before-scaling", "x * s + (b - mean(x) * s) -> (x - mean(x)) * s + b", {Op::add},
           centre_before_scaling, Phase::fuse, Tier::rounding),
      rule("fuse-norm-parameters", "layer_norm(x) * scale + bias -> layer_norm(x, scale, bias)",
           {Op::mul, Op::add}, fuse_norm_parameters, Phase::fuse, Tier::rounding),
  };
}

}  // namespace pith

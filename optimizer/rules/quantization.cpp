// Finds the products of 8-bit integers in models that were quantized before conversion.
//
// Such a model spells one as a float product of dequantized operands, or as an integer product that
// is then cast and scaled. The first rules bring the second spelling to the first, which all other
// rules understand. Only at the end does it become one operator.
#include "optimizer/ir/quantization.h"

#include <algorithm>

#include "optimizer/ir/byte_runs.h"
#include "optimizer/rewrite/rewriter.h"
#include "optimizer/rules/families.h"

namespace pith {
namespace {

using enum ElementType;

bool is_single(const Value* value) {
  return value == nullptr || (value->type.ranked() && value->type.count() == 1);
}

/// Whether one scale and one zero point serve all of a `quantize` or `dequantize`.
bool is_per_tensor(const Node& node) {
  return is_single(&node.input(1)) && is_single(node.optional_input(2));
}

/// A node whose result, perhaps transposed, is a value that nobody else reads.
struct Source {
  static Source of(Value& value) {
    const auto sole = [](Value& x) { return x.uses().size() == 1 ? x.producer() : nullptr; };
    Node* producer = sole(value);
    if (producer == nullptr || producer->op() != Op::transpose) return {producer};
    return {sole(producer->input(0)), producer};
  }
  bool is(Op op) const { return node != nullptr && node->op() == op; }
  /// Returns what the value becomes when the node's result is replaced.
  Value& through(Value& result, Rewriter& rewriter) const {
    if (transpose == nullptr) return result;
    return rewriter.emit(Op::transpose, {result}, transpose->attributes());
  }

  Node* node = nullptr;
  Node* transpose = nullptr;
};

/// Returns the `dequantize` of bytes that only takes away their zero point.
Node* centring_of(const Value& value) {
  Node* node = value.producer(Op::dequantize);
  const bool centres = node != nullptr && size_of(node->input(0).element()) == 1 &&
                       is_integer(node->input(0).element()) && is_splat(node->input(1), 1);
  return centres ? node : nullptr;
}

// cast<f32>(matmul(dequantize<i32>(x), dequantize<i32>(W))) -> dense(dequantize(x), W), and conv
bool integer_product_in_float(Node& cast, Rewriter& rewriter) {
  if (cast.input(0).element() != i32 || cast.output().element() != f32) return false;
  const Source source = Source::of(cast.input(0));
  if ((!source.is(Op::matmul) && !source.is(Op::conv)) || source.node->inputs().size() != 2) {
    return false;
  }
  const Node& product = *source.node;
  const Node* x = centring_of(product.input(0));
  const Node* weights = centring_of(product.input(1));
  if (x == nullptr || weights == nullptr || !has_constant_operands(*weights, 0)) return false;
  const bool is_layer = product.op() == Op::matmul;
  if (is_layer &&
      (!product.input(1).type.has_rank(2) || product.attributes().flag("transpose_a"))) {
    return false;
  }
  const auto in_float = [&](const Node& node) -> Value& {
    return rewriter.emit(Op::dequantize, node.inputs(), node.attributes().with({{"to", f32}}));
  };
  Values operands = {in_float(*x), in_float(*weights)};
  if (is_layer && !product.attributes().flag("transpose_b")) {
    operands[1] = &rewriter.transpose(*operands[1], {1, 0});
  }
  Value& y = is_layer ? rewriter.emit(Op::dense, operands)
                      : rewriter.emit(Op::conv, operands, product.attributes());
  rewriter.replace(cast, source.through(y, rewriter));
  return true;
}

/// Whether these are the sums of products of bytes.
bool is_integer_product(Value& value) {
  const Source source = Source::of(value);
  return (source.is(Op::matmul) || source.is(Op::conv)) &&
         centring_of(source.node->input(0)) != nullptr;
}

// cast<f32>(a product of bytes + b) -> cast<f32>(the product) + cast<f32>(b), and sub
bool integer_bias_in_float(Node& cast, Rewriter& rewriter) {
  const Node* sum = cast.input(0).only_user() != nullptr ? cast.input(0).producer() : nullptr;
  if (sum == nullptr || (sum->op() != Op::add && sum->op() != Op::sub) ||
      cast.input(0).element() != i32 || cast.output().element() != f32) {
    return false;
  }
  const size_t side = sum->op() == Op::add && !is_integer_product(sum->input(0)) ? 1 : 0;
  if (!is_integer_product(sum->input(side))) return false;
  Value* bias = &rewriter.cast(sum->input(1 - side), f32);
  if (sum->op() == Op::sub) bias = &rewriter.emit(Op::neg, {bias});
  rewriter.replace(cast, rewriter.emit(Op::add, {rewriter.cast(sum->input(side), f32), bias}));
  return true;
}

/// A dense or a conv with a bias, which may be a sum of its own.
struct Biased {
  static std::optional<Biased> of(Value& value) {
    const Node* sum = value.uses().size() == 1 ? value.producer(Op::add) : nullptr;
    const Source source = Source::of(sum != nullptr ? sum->input(0) : value);
    if (!source.is(Op::dense) && !source.is(Op::conv)) return std::nullopt;
    Value* own = source.node->optional_input(2);
    if (sum == nullptr) return Biased{source, own};

    const Type& term = sum->input(1).type;
    if (own != nullptr || !is_ranked(*sum) || !is_shape_neutral(sum->input(1), sum->input(0))) {
      return std::nullopt;
    }
    const auto rank = static_cast<int64_t>(value.type.rank());
    const std::vector order =
        source.transpose ? *permutation_of(*source.transpose) : consecutive(0, rank);
    const size_t from_back = order.end() - std::ranges::find(order, rank - 1);
    const bool is_by_channel = term.rank() >= from_back &&
                               term.size(term.rank() - from_back) == term.count() &&
                               term.count() == value.type.size(rank - from_back);
    return is_by_channel ? std::optional(Biased{source, &sum->input(1)}) : std::nullopt;
  }

  Source source;
  /// It has an element for each channel, in any shape, or is null.
  Value* bias;
};

/// A factor of a product: one number that is known only at run time, times constants.
struct Factor {
  static std::optional<Factor> of(Value& value, int64_t channels) {
    if (value.constant() != nullptr) return std::nullopt;
    if (value.type.has_rank(0)) return Factor{&value};
    const Node* mul = value.producer(Op::mul);
    for (size_t side = 0; mul != nullptr && side < 2; ++side) {
      const Constant* constant = mul->input(side).constant();
      if (constant != nullptr && constant->shape().size() == 1 &&
          mul->input(1 - side).type.has_rank(0) &&
          (constant->count() == 1 || constant->count() == channels)) {
        return Factor{&mul->input(1 - side), constant};
      }
    }
    return std::nullopt;
  }

  Value* number;
  /// There is one, or one for each channel.
  const Constant* constants = nullptr;
};

// (dense(dequantize(x, 1), W) + b) * (s * C) -> dense(dequantize(x, s), W * C, b * s * C), and conv
bool scale_into_dequantize(Node& mul, Rewriter& rewriter) {
  for (size_t side = 0; side < 2; ++side) {
    const std::optional<Biased> biased = Biased::of(mul.input(side));
    if (!biased) continue;
    const Source& source = biased->source;
    const Node& product = *source.node;
    const Node* x = centring_of(product.input(0));
    const Constant* weights = product.input(1).constant();
    if (x == nullptr || weights == nullptr || weights->quantization() == nullptr ||
        product.optional_input(3) != nullptr || product.attributes().integer("activation") != 0) {
      continue;
    }
    const int64_t rows = weights->shape()[0];
    const auto factor = Factor::of(mul.input(1 - side), source.transpose == nullptr ? rows : 1);
    if (!factor) continue;

    Value* scaled = &product.input(1);
    if (const Constant* constants = factor->constants) {
      std::vector<float> factors(rows);
      for (int64_t row = 0; row < rows; ++row) {
        factors[row] = static_cast<float>(constants->real(row % constants->count()));
      }
      scaled = &rewriter.constant(weights->scaled_rows(std::move(factors)));
      scaled->name = product.input(1).name;
    }
    Value& input = rewriter.emit(
        Op::dequantize, {x->input(0), factor->number, x->optional_input(2)}, x->attributes());
    Value* bias = biased->bias;
    if (bias != nullptr) {
      bias = &rewriter.emit(Op::mul, {rewriter.reshape(*bias, {rows}), mul.input(1 - side)});
    }
    Value& y = rewriter.emit(product.op(), {input, scaled, bias}, product.attributes());
    rewriter.replace(mul, source.through(y, rewriter));
    return true;
  }
  return false;
}

// quantize(dequantize(x, s, z), s, z) -> x
bool requantize_alike(Node& quantize, Rewriter& rewriter) {
  const Node* dequantize = quantize.input(0).producer(Op::dequantize);
  const ElementType element = quantize.output().element();
  if (dequantize == nullptr || dequantize->input(0).element() != element || !is_integer(element) ||
      size_of(element) > 2 || quantize.input(0).element() != f32 || !is_per_tensor(quantize) ||
      !std::ranges::equal(quantize.inputs().subspan(1), dequantize->inputs().subspan(1))) {
    return false;
  }
  const Constant* scale = quantize.input(1).constant();
  if (scale == nullptr || !(0x1p-100 < scale->real(0) && scale->real(0) < 0x1p100)) return false;
  rewriter.replace(quantize, dequantize->input(0));
  return true;
}

// quantize(transpose(x)) -> transpose(quantize(x))
bool transpose_after_quantize(Node& node, Rewriter& rewriter) {
  const Node* transpose = node.input(0).producer(Op::transpose);
  if (transpose == nullptr || !is_per_tensor(node)) return false;
  Value& y = rewriter.emit(node.op(), {transpose->input(0), node.input(1), node.optional_input(2)},
                           node.attributes());
  rewriter.replace(node, rewriter.emit(Op::transpose, {y}, transpose->attributes()));
  return true;
}

bool keeps_every_element(const Node& move) {
  return move.has(trait::view) || move.op() == Op::transpose;
}

// dense(dequantize(x, s, z), W of 8 bits) -> quantized_dense(x, W, s, z), and conv
bool quantized_product(Node& product, Rewriter& rewriter) {
  const Constant* weights = product.input(1).constant();
  if (weights == nullptr || !has_bytes_per_channel(*weights)) return false;
  if (product.op() == Op::conv && product.attributes().integer("groups") > 1) return false;
  std::vector<const Node*> moves;
  const Node* source = product.input(0).producer();
  while (source != nullptr && rearranges(*source) && keeps_every_element(*source)) {
    moves.insert(moves.begin(), source);
    source = source->input(0).producer();
  }
  if (source == nullptr || source->op() != Op::dequantize || !is_per_tensor(*source)) return false;
  Value* x = &source->input(0);
  if (!is_byte(x->element()) || source->input(1).element() != f32) return false;

  for (const Node* move : moves) x = &emit_on(rewriter, *move, *x);
  const auto scalar = [&](Value* value) {
    return value != nullptr ? &rewriter.reshape(*value, {}) : nullptr;
  };
  const Values operands = {x,
                           product.input(1),
                           product.optional_input(2),
                           product.optional_input(3),
                           scalar(&source->input(1)),
                           scalar(source->optional_input(2))};
  const Op op = product.op() == Op::dense ? Op::quantized_dense : Op::quantized_conv;
  rewriter.replace(product, rewriter.emit(op, operands, product.attributes()));
  return true;
}

}  // namespace

std::vector<Rule> quantization_rules() {
  return {
      rule("integer-product-in-float",
           "cast<f32>(matmul(dequantize<i32>(x), dequantize<i32>(W))) -> dense(dequantize(x), W)",
           {Op::cast}, integer_product_in_float, Phase::simplify, Tier::signed_zero),
      rule("integer-bias-in-float",
           "cast<f32>(a product of bytes + b) -> cast<f32>(the product) + cast<f32>(b)", {Op::cast},
           integer_bias_in_float, Phase::simplify, Tier::rounding),
      rule("scale-into-dequantize",
           "dense(dequantize(x, 1), W) * (s * C) -> dense(dequantize(x, s), W * C)", {Op::mul},
           scale_into_dequantize, Phase::simplify, Tier::signed_zero),
      rule("requantize-alike", "quantize(dequantize(x, s, z), s, z) -> x", {Op::quantize},
           requantize_alike),
      rule("transpose-after-quantize", "quantize(transpose(x)) -> transpose(quantize(x))",
           {Op::quantize}, transpose_after_quantize, Phase::layout),
      rule("quantized-product",
           "dense(dequantize(x, s, z), W of 8 bits) -> quantized_dense(x, W, s, z)",
           {Op::dense, Op::conv}, quantized_product, Phase::finish, Tier::signed_zero),
  };
}

}  // namespace pith

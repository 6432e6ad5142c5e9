// The work around a convolution or a matrix product that its weights or its epilogue can take over.
// A product computes activation(x * weights + bias + residual), with the channels last.
#include <algorithm>
#include <cmath>

#include "optimizer/rewrite/rewriter.h"
#include "optimizer/rules/axes.h"
#include "optimizer/rules/families.h"
#include "optimizer/rules/products.h"

namespace pith {
namespace {

/// A float32 operator with an epilogue, taken apart so that a rule can change it.
struct Product {
  explicit Product(Node& node)
      : node(node),
        x(&node.input(0)),
        weights(&node.input(1)),
        bias(node.optional_input(2)),
        residual(node.optional_input(3)),
        attributes(node.attributes()) {}

  /// Returns the product that makes `value` for one reader, if it has no activation yet.
  static std::optional<Product> unfinished(const Value& value) {
    Node* node = value.producer();
    if (node == nullptr || !node->has(trait::epilogue) || value.element() != ElementType::f32 ||
        node->attributes().choice<Activation>("activation") != Activation::none ||
        !has_one_reader(value)) {
      return std::nullopt;
    }
    return Product(*node);
  }

  int64_t groups() const { return groups_of(node); }

  /// Returns the weights, if they are a constant that a changed copy would not store twice.
  const Constant* own_weights() const {
    constexpr int64_t small = 1024;
    const Constant* constant = weights->constant();
    const bool is_own =
        constant != nullptr && (weights->uses().size() == 1 || constant->count() <= small);
    return is_own && constant->count() > 0 ? constant : nullptr;
  }

  FoldBudget& budget() const { return node.module().fold_budget; }

  /// Returns nothing unless the bias is a constant or absent, and the number of channels is known.
  std::optional<std::vector<double>> biases() const {
    if (bias != nullptr && bias->constant() == nullptr) return std::nullopt;
    const Type& type = bias != nullptr ? bias->type : weights->type;
    const auto channels = type.ranked() ? type.size(0).constant() : std::nullopt;
    if (!channels || !budget().allows(FoldBudget::of_bias(*channels))) return std::nullopt;
    return bias != nullptr ? bias->constant()->reals() : std::vector<double>(*channels);
  }

  /// Declines numbers that float32 cannot hold.
  [[nodiscard]] bool set_biases(const std::vector<double>& numbers) {
    const auto fits = [](double number) { return std::isfinite(static_cast<float>(number)); };
    if (!std::ranges::all_of(numbers, fits) ||
        !budget().spend(FoldBudget::of_bias(std::ssize(numbers)))) {
      return false;
    }
    bias = &node.module().constant(
        Constant::of_reals(ElementType::f32, {std::ssize(numbers)}, numbers));
    return true;
  }

  /// Scales each output channel's own weights, unless they would be harder to round.
  [[nodiscard]] bool scale_rows(const std::vector<double>& numbers) {
    std::vector<float> factors(numbers.begin(), numbers.end());
    if (!can_scale_rows(*own_weights(), factors, node.module()) ||
        !budget().spend(FoldBudget::of_bias(std::ssize(factors)))) {
      return false;
    }
    set_weights(own_weights()->scaled_rows(std::move(factors)));
    return true;
  }

  void set_weights(const Constant& constant) {
    Value& changed = node.module().constant(constant);
    changed.name = weights->name;
    weights = &changed;
  }

  /// Puts the changed operator in the place of the old one.
  void commit(Rewriter& rewriter) const {
    rewriter.replace(node, Builder(node).emit(node.op(), {x, weights, bias, residual}, attributes));
  }

  Node& node;
  Value* x;
  Value* weights;
  Value* bias;
  Value* residual;
  Attributes attributes;
};

/// A step of arithmetic with a constant, as x * factor + offset. Either list is empty.
struct ChannelStep {
  /// Returns the operand that is not the constant.
  static Value* variable(const Node& node) {
    const bool swaps = node.has(trait::commutative) && node.input(0).constant() != nullptr;
    const Value& constant = node.input(swaps ? 0 : 1);
    Value& x = node.input(swaps ? 1 : 0);
    const bool fits = constant.constant() != nullptr && x.element() == ElementType::f32;
    return fits && is_shape_neutral(constant, x) ? &x : nullptr;
  }

  /// Returns nothing unless the constant varies along `axis` at most, which has so many channels.
  static std::optional<ChannelStep> of(const Node& node, std::optional<size_t> axis,
                                       size_t channels) {
    const Value* x = variable(node);
    const Constant& constant = *node.input(x == &node.input(0) ? 1 : 0).constant();
    std::vector<double> numbers;
    if (constant.is_uniform()) {
      numbers.assign(channels, constant.real(0));
    } else {
      const size_t back = axis ? x->type.rank() - *axis : SIZE_MAX;
      const Shape& shape = constant.shape();
      if (back > shape.size() || shape[shape.size() - back] != constant.count()) return {};
      numbers = constant.reals();
    }
    if (numbers.size() != channels) return std::nullopt;
    for (double& number : numbers) {
      if (node.op() == Op::sub) number = -number;
      if (node.op() == Op::div) number = 1 / number;
    }
    const bool scales = node.op() == Op::mul || node.op() == Op::div;
    return scales ? ChannelStep{numbers, {}} : ChannelStep{{}, numbers};
  }

  /// Returns the step of the node that reads a product's result, at the end of `path`.
  static std::optional<ChannelStep> after(const Node& node, const Rearranged& path,
                                          size_t channels) {
    const Type& result = path.source().type;
    return of(node, result.ranked() ? path.axis_at_end(result.rank() - 1) : std::nullopt, channels);
  }

  /// Returns the step whose result a product with constant weights reads, at the end of `path`.
  static std::optional<ChannelStep> before(const Product& product, const Rearranged& path) {
    const Node* node = path.source().producer();
    const auto is = [&](Op op) { return node->op() == op; };
    if (node == nullptr || !(is(Op::add) || is(Op::sub) || is(Op::mul) || is(Op::div)) ||
        product.own_weights() == nullptr || !product.x->type.ranked() ||
        !has_one_reader(path.source()) || variable(*node) == nullptr) {
      return std::nullopt;
    }
    return of(*node, path.axis_at_source(product.x->type.rank() - 1),
              product.own_weights()->shape().back() * product.groups());
  }

  /// Whether there are factors, and they keep weights well within the range of float32. Trained
  /// networks have channels whose factors are next to zero, so only the largest is judged.
  bool scales_moderately() const {
    double largest = 0;
    for (const double factor : factors) {
      if (std::isnan(factor)) return false;
      largest = std::max(largest, std::abs(factor));
    }
    return 0x1p-32 <= largest && largest <= 0x1p32;
  }

  std::vector<double> factors;
  std::vector<double> offsets;
};

// matmul(x, W) -> dense(x, transpose(W))
bool matmul_to_dense(Node& matmul, Rewriter& rewriter) {
  Value& x = matmul.input(0);
  Value& matrix = matmul.input(1);
  if (x.element() != ElementType::f32 || matrix.constant() == nullptr ||
      matmul.attributes().flag("transpose_a")) {
    return false;
  }
  const Shape shape = matrix.constant()->shape();
  const size_t rank = shape.size();
  // Leading axes of size 1 change nothing if x has them too.
  if (rank < 2 || element_count(shape.range(0, rank - 2)) != 1) return false;
  if (rank > 2 && (!x.type.ranked() || x.type.rank() < rank)) return false;
  Value* weights = &rewriter.reshape(matrix, {shape[rank - 2], shape[rank - 1]});
  if (!matmul.attributes().flag("transpose_b")) weights = &rewriter.transpose(*weights, {1, 0});
  rewriter.replace(matmul, rewriter.emit(Op::dense, {x, weights}));
  return true;
}

/// Takes a step of arithmetic out of the graph, once a product does its work.
void bypass(Node& step, Rewriter& rewriter) {
  rewriter.replace(step, *ChannelStep::variable(step));
}

/// Has the product add the offsets of `sum` to its biases, and takes `sum` out.
bool absorb_sum(Product& product, std::vector<double> biases, Node& sum, const ChannelStep& step,
                Rewriter& rewriter) {
  std::ranges::transform(biases, step.offsets, biases.begin(), std::plus());
  if (!product.set_biases(biases)) return false;
  bypass(sum, rewriter);
  product.commit(rewriter);
  return true;
}

// product(x, W, b) + c -> product(x, W, b + c)
bool fold_bias(Node& sum, Rewriter& rewriter) {
  Value* x = ChannelStep::variable(sum);
  if (x == nullptr) return false;
  const Rearranged path(*x);
  std::optional<Product> product = Product::unfinished(path.source());
  const auto biases = product ? product->biases() : std::nullopt;
  const auto step = biases ? ChannelStep::after(sum, path, biases->size()) : std::nullopt;
  return step && absorb_sum(*product, *biases, sum, *step, rewriter);
}

// reduce_mean(product(x, W, b)) + c -> reduce_mean(product(x, W, b + c))
bool reduce_sink_add(Node& sum, Rewriter& rewriter) {
  Value* mean = ChannelStep::variable(sum);
  if (mean == nullptr) return false;
  const Rearranged after(*mean);
  const Node* reduction = after.source().producer(Op::reduce_mean);
  if (reduction == nullptr || !has_one_reader(reduction->output())) return false;
  const Rearranged before(reduction->input(0));
  std::optional<Product> product = Product::unfinished(before.source());
  const auto biases = product ? product->biases() : std::nullopt;
  const std::optional<Reduced> reduced = Reduced::by(*reduction);
  if (!biases || !reduced || !before.source().type.ranked()) return false;

  std::optional<size_t> axis = before.axis_at_end(before.source().type.rank() - 1);
  if (axis) axis = reduced->axis_in_result(*axis);
  if (axis) axis = after.axis_at_end(*axis);
  const auto step = ChannelStep::of(sum, axis, biases->size());
  return step && absorb_sum(*product, *biases, sum, *step, rewriter);
}

/// Reads no further than the first piece that has a fraction, as any trained weights do.
bool are_whole(const Constant& weights) {
  constexpr int64_t piece = 1024;
  const auto is_whole = [](double weight) { return weight == std::trunc(weight); };
  for (int64_t first = 0; first < weights.count(); first += piece) {
    const int64_t count = std::min(piece, weights.count() - first);
    if (!std::ranges::all_of(weights.piece(first, count).reals(), is_whole)) return false;
  }
  return true;
}

/// Whether a division may give an exact quotient that the scaled weights would miss: 49 ones, each
/// times 1/49, do not come to 1.
bool divides_a_count(const Node& scaling, const ChannelStep& step, const Constant& weights) {
  const auto is_power_of_two = [](double factor) {
    int exponent = 0;
    return std::abs(std::frexp(factor, &exponent)) == 0.5;
  };
  return scaling.op() == Op::div && !std::ranges::all_of(step.factors, is_power_of_two) &&
         are_whole(weights);
}

// product(x, W, b) * c -> product(x, W * c, b * c)
bool fold_scale(Node& scaling, Rewriter& rewriter) {
  Value* x = ChannelStep::variable(scaling);
  if (x == nullptr) return false;
  const Rearranged path(*x);
  std::optional<Product> product = Product::unfinished(path.source());
  if (!product || product->residual != nullptr || product->own_weights() == nullptr) return false;
  auto biases = product->biases();
  const auto step = biases ? ChannelStep::after(scaling, path, biases->size()) : std::nullopt;
  if (!step || !step->scales_moderately()) return false;
  if (!rewriter.allows(Tier::fast) && divides_a_count(scaling, *step, *product->own_weights())) {
    return false;
  }
  std::ranges::transform(*biases, step->factors, biases->begin(), std::multiplies());
  if (!product->scale_rows(step->factors)) return false;
  if (product->bias != nullptr && !product->set_biases(*biases)) return false;
  rewriter.replace(scaling, *x);
  product->commit(rewriter);
  return true;
}

/// Returns a factor for each output channel, if all the inputs that it reads have the same one.
std::optional<std::vector<double>> as_row_factors(const Constant& weights, int64_t groups,
                                                  std::span<const double> input_factors) {
  const int64_t inputs = weights.shape().back();
  std::vector<double> factors;
  for (int64_t group = 0; group < groups; ++group) {
    const std::span own = input_factors.subspan(group * inputs, inputs);
    if (std::ranges::count(own, own[0]) != inputs) return std::nullopt;
    factors.insert(factors.end(), weights.shape()[0] / groups, own[0]);
  }
  return factors;
}

// product(x * c, W) -> product(x, W * c)
bool fold_input_scale(Node& node, Rewriter& rewriter) {
  Product product(node);
  const Rearranged path(*product.x);
  const auto step = ChannelStep::before(product, path);
  if (!step || !step->scales_moderately()) return false;
  const Constant& weights = *product.own_weights();
  if (const auto factors = as_row_factors(weights, product.groups(), step->factors)) {
    if (!product.scale_rows(*factors)) return false;
  } else {
    if (are_narrow(weights, node.module())) return false;
    product.set_weights(
        scaled_columns(weights, product.groups(), {step->factors.begin(), step->factors.end()}));
  }
  bypass(*path.source().producer(), rewriter);
  product.x = &node.input(0);
  product.commit(rewriter);
  return true;
}

/// Whether every window of the product lies wholly inside its input.
bool reads_no_padding(const Product& product) {
  if (product.node.op() != Op::conv) return product.node.op() == Op::dense;
  const Shape& shape = product.weights->constant()->shape();
  const auto is_zero = [](int64_t pad) { return pad == 0; };
  return product.attributes.choice<Padding>("padding") == Padding::given
             ? std::ranges::all_of(product.attributes.integers("pads"), is_zero)
             : element_count(shape.range(1, shape.size() - 1)) == 1;
}

/// Whether the value was rounded to its own magnitude on the device, perhaps before a scaling.
bool is_rounded(const Value& value) {
  const Node* node = value.producer();
  if (node != nullptr && node->op() == Op::mul && ChannelStep::variable(*node) != nullptr) {
    node = ChannelStep::variable(*node)->producer();
  }
  return node != nullptr && node->has(trait::approximate);
}

// product(x + c, W, b) -> product(x, W, b + W c)
// Where c nearly cancels x, the new form loses the low bits of x. So those must be noise already,
// and what cancels must be small. The errors of narrow weights or activations would grow with x.
bool fold_input_offset(Node& node, Rewriter& rewriter) {
  constexpr double largest_offset = 16;
  constexpr double largest_term = 64;
  Product product(node);
  const Rearranged path(*product.x);
  const auto step = ChannelStep::before(product, path);
  if (!step || step->offsets.empty() || !reads_no_padding(product)) return false;
  Node& sum = *path.source().producer();
  const Constant& weights = *product.own_weights();
  auto biases = product.biases();
  if (!biases || are_narrow(weights, node.module())) return false;
  const bool may_cancel = rewriter.allows(Tier::fast);
  if (!may_cancel && !is_rounded(*ChannelStep::variable(sum))) return false;

  bool is_small = true;
  std::vector<float> row(weights.count() / weights.shape()[0]);
  for (int64_t first = 0; first < weights.count(); first += std::ssize(row)) {
    for_each_weight(
        weights, product.groups(), first, row, [&](float weight, int64_t output, int64_t input) {
          const double offset = step->offsets[input];
          (*biases)[output] += weight * offset;
          is_small &=
              std::abs(offset) <= largest_offset && std::abs(weight * offset) <= largest_term;
        });
  }
  if (!may_cancel && !is_small) return false;
  if (!product.set_biases(*biases)) return false;
  bypass(sum, rewriter);
  product.x = &node.input(0);
  product.commit(rewriter);
  return true;
}

// activation(product(x)) -> product(x) {activation}
bool fuse_activation(Node& activation, Rewriter& rewriter) {
  std::optional<Product> product = Product::unfinished(Rearranged(activation.input(0)).source());
  if (!product) return false;
  product->attributes = product->attributes.with(activation.attributes());
  rewriter.replace(activation, activation.input(0));
  product->commit(rewriter);
  return true;
}

// product(x) + y -> product(x, residual = y)
bool fuse_residual(Node& sum, Rewriter& rewriter) {
  // A product that comes after the other term can stay where it is, so that is tried first.
  const Node* second = sum.input(1).producer();
  const size_t later = second != nullptr && is_visible(sum.input(0), *second) ? 1 : 0;
  for (const size_t operand : {later, 1 - later}) {
    Value& result = sum.input(operand);
    Value& other = sum.input(1 - operand);
    std::optional<Product> product = Product::unfinished(result);
    if (!product || product->residual != nullptr) continue;
    const bool stays = is_visible(other, product->node);
    const bool can_move = result.uses().size() == 1 && result.region() == sum.parent();
    if (!(stays || can_move) || !same_shape(result.type, other.type)) continue;
    if (!stays) product->node.move_to(*sum.parent(), &sum);
    product->residual = &other;
    rewriter.replace(sum, result);
    product->commit(rewriter);
    return true;
  }
  return false;
}

}  // namespace

// The rules that could take apart another fusion's pattern, or tie a sum to one layout, wait for
// the layout phase.
std::vector<Rule> epilogue_rules() {
  const Roots products = Roots::with(trait::epilogue);
  return {
      rule("matmul-to-dense", "matmul(x, W) -> dense(x, transpose(W))", {Op::matmul},
           matmul_to_dense, Phase::fuse, Tier::rounding),
      rule("fold-bias", "product(x, W, b) + c -> product(x, W, b + c)", {Op::add, Op::sub},
           fold_bias, Phase::fuse, Tier::rounding),
      rule("reduce-sink-add",
           "reduce_mean(product(x, W, b)) + c -> reduce_mean(product(x, W, b + c))",
           {Op::add, Op::sub}, reduce_sink_add, Phase::fuse, Tier::fast),
      rule("fold-scale", "product(x, W, b) * c -> product(x, W * c, b * c)", {Op::mul, Op::div},
           fold_scale, Phase::fuse, Tier::rounding),
      rule("fold-input-scale", "product(x * c, W) -> product(x, W * c)", products, fold_input_scale,
           Phase::layout, Tier::rounding),
      rule("fold-input-offset", "product(x + c, W, b) -> product(x, W, b + W c)", products,
           fold_input_offset, Phase::layout, Tier::rounding),
      rule("fuse-activation", "activation(product(x)) -> product(x) {activation}", {Op::activation},
           fuse_activation, Phase::layout, Tier::rounding),
      rule("fuse-residual", "product(x) + y -> product(x, residual = y)", {Op::add}, fuse_residual,
           Phase::layout, Tier::rounding),
  };
}

}  // namespace pith

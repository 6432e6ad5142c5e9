// Pointwise functions between a `dequantize` and a `quantize`, in forms that have kernels on bytes.
#include <algorithm>
#include <map>

#include "converter/litert/rules/families.h"

namespace pith::litert {
namespace {

using enum ElementType;

Formula quantized(const Formula& x, Grid grid, ElementType bytes) {
  Value& zero = x.builder().scalar(bytes, grid.zero_point + offset_of(bytes));
  return x.apply(Op::quantize, {x.scalar(grid.scale), x.with(zero)}, {{"to", bytes}});
}

Formula dequantized(const Formula& q, Grid grid) {
  Builder& builder = q.builder();
  const Formula zero = q.scalar(grid.zero_point + offset_of(q.element()));
  return q.apply(Op::dequantize, {q.with(builder.scalar(f32, grid.scale)), zero}, {{"to", f32}});
}

// silu(x) -> x * dequantize(quantize(sigmoid(x))), which may be a step off. Under fast math the
// same goes for hard_swish, whose own kernel on bytes is closer, but is not XNNPACK's.
Results round_gate(const Match& match) {
  const auto function = match.attributes.choice<Activation>("activation");
  const bool is_hard = function == Activation::hard_swish;
  if ((!is_hard && function != Activation::silu) || !is_between_grids(match.node)) return {};
  if (is_hard && !match.builder.allows(Tier::fast)) return {};
  const Grid grid = is_hard ? Grid{1.0F / 255, -128} : unit_grid;
  // Beyond this, the gate is at an end of its grid.
  const double open = is_hard ? 3 : 6.25;
  const double error = std::min(source_grid(match[0])->reach(), open) * grid.scale / 2;
  if (error > target_grid(match.node.output())->scale) return {};
  const Formula gate = is_hard ? match[0].activate(Activation::hard_sigmoid, 1.0F / 6, 0.5F)
                               : match[0].activate(Activation::sigmoid);
  return {match[0] * dequantized(quantized(gate, grid, i8), grid)};
}

// cast<f32>(bytes) -> dequantize(bytes, 1), where that is on its way to be quantized, as pixels are
Results dequantize_cast(const Match& match) {
  const ElementType bytes = match.x().element;
  const auto passes = [](const Node& node) { return rearranges(node) || is_affine(node); };
  if ((bytes != i8 && bytes != u8) || match.y().element != f32 ||
      !target_grid(match.node.output(), passes)) {
    return {};
  }
  return {dequantized(match[0], Grid::of(bytes, 1, 0))};
}

bool is_from_bytes(const Value& x) { return x.constant() != nullptr || source_grid(x); }

/// Whether it is a product of bytes and a positive number, which lies on a grid as they do.
bool is_scaled(const Value& x) {
  const Node* node = x.producer();
  if (node == nullptr || !is_affine(*node) || node->op() == Op::add || node->op() == Op::sub) {
    return false;
  }
  const Constant& factor = *node->input(node->input(0).constant() != nullptr ? 0 : 1).constant();
  return factor.real(0) > 0 && std::ranges::all_of(node->inputs(), [](const Value* operand) {
           return is_from_bytes(*operand);
         });
}

/// Whether the kernels on bytes can compute an elementwise result on this grid.
bool has_kernels(const Value& y, Grid target) {
  if (is_from_bytes(y)) return true;
  const Node& node = *y.producer();
  const auto all_operands = [&](auto holds) {
    return std::ranges::all_of(node.inputs(), [&](const Value* x) { return holds(*x); });
  };
  if (is_clamp(node) || node.op() == Op::min || node.op() == Op::max) {
    return all_operands([&](const Value& x) { return has_kernels(x, target); });
  }
  if (is_affine(node) || node.op() == Op::add || node.op() == Op::sub || node.op() == Op::mul ||
      node.op() == Op::prelu) {
    return all_operands([](const Value& x) { return is_from_bytes(x) || is_scaled(x); });
  }
  if (node.op() != Op::activation || !is_from_bytes(node.input(0))) return false;
  switch (node.attributes().choice<Activation>("activation")) {
    case Activation::sigmoid: return is_fine_enough(unit_grid, target);
    case Activation::tanh: return is_fine_enough(tanh_grid, target);
    case Activation::hard_sigmoid: return node.attributes().real("alpha") > 0;
    default: return activation_builtin(node.attributes()).has_value();
  }
}

/// Works out a pointwise function of one tensor of bytes, for each of the 256.
class Table {
 public:
  explicit Table(Builder& builder) : builder_(builder) {}

  /// Returns null if the value is no such function.
  Value* of(Value& y, int depth = 0) {
    constexpr int deepest = 32;
    if (y.constant() != nullptr) {
      return y.constant()->count() == 1 ? &builder_.reshape(y, {}) : nullptr;
    }
    if (!columns_.contains(&y)) columns_[&y] = depth < deepest ? column(y, depth) : nullptr;
    return columns_.at(&y);
  }

  /// The floats that the function is of.
  Value* source = nullptr;

 private:
  Value* column(Value& y, int depth) {
    if (const std::optional<Grid> grid = source_grid(y)) {
      if (std::exchange(source, &y) != nullptr) return nullptr;
      std::vector<float> values;
      for (int byte = -128; byte < 128; ++byte) values.push_back(grid->value(byte));
      return &builder_.constant(Constant::of({256}, values));
    }
    const Node* node = y.producer();
    if (node == nullptr || !node->has(trait::elementwise)) return nullptr;
    Values operands;
    for (Value* x : node->inputs()) operands.push_back(of(*x, depth + 1));
    if (std::ranges::count(operands, nullptr) > 0) return nullptr;
    Value& result = builder_.emit(node->op(), operands, node->attributes());
    return result.constant() != nullptr ? &result : nullptr;
  }

  Builder& builder_;
  std::map<const Value*, Value*> columns_;
};

// f(dequantize(q)) -> gather(f of all 256 bytes, q), for any run of pointwise functions
Results look_up_function(const Match& match) {
  Value& y = match.node.output();
  const std::optional<Grid> target = target_grid(y, &rearranges);
  if (!target) return {};
  Table table(match.builder);
  Value* values = table.of(y);
  if (values == nullptr || table.source == nullptr || table.source->type != y.type ||
      has_kernels(y, *target)) {
    return {};
  }
  const Formula x = match[0].with(*table.source);
  return {x.with(*values).gather(words(quantized(x, *source_grid(x), u8)))};
}

// reduce_mean(f(dequantize(q))) -> reduce_mean(dequantize(quantize(f(dequantize(q))))), on the grid
// that spans f of all 256 bytes. Quantizers skip the value between two operators that they lack.
Results round_before_mean(const Match& match) {
  // The terms' errors mostly cancel, so their grid may be this much coarser than the mean's.
  constexpr double coarsest = 8;
  const std::optional<Grid> target = target_grid(match.node.output());
  if (!target || match.x().element != f32 || is_from_bytes(match[0])) return {};
  const Value* values = Table(match.builder).of(match[0]);
  const std::optional<Grid> grid = values ? Grid::around(*values->constant()) : std::nullopt;
  if (!grid || grid->scale > coarsest * target->scale) return {};
  return {match.on(dequantized(quantized(match[0], *grid, i8), *grid))};
}

}  // namespace

std::vector<Rule> byte_function_rules() {
  return {
      rule("round-gate", "silu(x) on bytes -> x * its gate, rounded to bytes", {Op::activation},
           round_gate),
      rule("dequantize-cast", "cast<f32>(bytes) -> dequantize(bytes, 1), before a quantize",
           {Op::cast}, dequantize_cast),
      rule("round-before-mean", "mean(f(bytes)) -> mean(f(bytes), rounded to the range of f)",
           {Op::reduce_mean}, round_before_mean),
      rule("look-up-function", "f(dequantize(q)) -> gather(f of all 256 bytes, q)",
           Roots::with(trait::elementwise), look_up_function),
  };
}

}  // namespace pith::litert

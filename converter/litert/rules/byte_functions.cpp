// Pointwise functions between a `dequantize` and a `quantize`, in forms that have kernels on bytes.
#include <algorithm>

#include "converter/litert/rules/families.h"

namespace pith::litert {
namespace {

using enum ElementType;

Formula quantized(const Formula& x, Grid grid, ElementType bytes) {
  return x.with(emit_quantize(x.builder(), x, grid, bytes));
}

Formula dequantized(const Formula& q, Grid grid) {
  return q.with(emit_dequantize(q.builder(), q, grid));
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
  if (!is_byte(bytes) || match.y().element != f32 || !target_grid(match.node.output(), passes)) {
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
  return affine_constant(*node).real(0) > 0 &&
         std::ranges::all_of(node->inputs(),
                             [](const Value* operand) { return is_from_bytes(*operand); });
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

/// Returns all that floats from bytes can be, in rising order.
std::optional<Constant> points_of(const Value& floats) {
  const std::optional<Grid> grid = source_grid(floats);
  if (!grid) return {};
  std::vector<double> points;
  for (int byte = -128; byte < 128; ++byte) points.push_back(grid->value(byte));
  return Constant::of_reals(f32, {256}, points);
}

// f(dequantize(q)) -> gather(f of all 256 bytes, q), for any run of pointwise functions
Results look_up_function(const Match& match) {
  const Value& y = match.node.output();
  const std::optional<Grid> target = target_grid(y, &rearranges);
  if (!target) return {};
  const auto function = Tabulation::of(match.node, &points_of);
  if (!function || function->argument->type != y.type || has_kernels(y, *target)) return {};
  const Formula x = match[0].with(*function->argument);
  return {x.constant(function->table).gather(words(quantized(x, *source_grid(x), u8)))};
}

// reduce_mean(f(dequantize(q))) -> reduce_mean(dequantize(quantize(f(dequantize(q))))), on the grid
// that spans f of all 256 bytes. Quantizers skip the value between two operators that they lack.
Results round_before_mean(const Match& match) {
  // The terms' errors mostly cancel, so their grid may be this much coarser than the mean's.
  constexpr double coarsest = 8;
  const std::optional<Grid> target = target_grid(match.node.output());
  if (!target || match.x().element != f32 || is_from_bytes(match[0])) return {};
  const Node* term = match.node.input(0).producer();
  const auto function = term != nullptr ? Tabulation::of(*term, &points_of) : std::nullopt;
  const std::optional<Grid> grid = function ? Grid::around(function->table) : std::nullopt;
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

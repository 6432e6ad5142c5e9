// Quantized models. LiteRT keeps a scale with a tensor of bytes, so these rules leave only floats
// between each `dequantize` and the next `quantize`. `integers/` makes bytes of them later.
#include "optimizer/ir/quantization.h"

#include <algorithm>
#include <cmath>

#include "converter/litert/model/blocks.h"
#include "converter/litert/rules/families.h"
#include "converter/litert/rules/odd_scales.h"

namespace pith::litert {
namespace {

using enum ElementType;

// quantized_conv(x, W, s, z) -> conv(dequantize(x, s, z), W), and dense
Results unfuse_dequantize(const Match& match) {
  const Node& node = match.node;
  Values operands = node.inputs().first(4);
  operands[0] = &match.builder.emit(Op::dequantize, {match[0], match[4], node.optional_input(5)},
                                    {{"to", f32}});
  const Op op = node.op() == Op::quantized_conv ? Op::conv : Op::dense;
  return {match[0].with(match.builder.emit(op, operands, match.attributes))};
}

// dequantize(transpose(q)) -> transpose(dequantize(q)), and likewise with other moves
Results dequantize_first(const Match& match) {
  const Node* move = match.node.input(0).producer();
  if (move == nullptr || !grid_of(match.node) || !rearranges(*move)) return {};
  if (move->input(0).constant() != nullptr) return {};
  const Formula floats = match.on(match[0].with(move->input(0)), {{"axis", 0}});
  return {floats.with(emit_on(match.builder, *move, floats))};
}

// dequantize(quantize(x)) -> x, where x is moved floats of that same grid. The moves on either side
// can then merge.
Results round_once(const Match& match) {
  const Node* quantize = match.node.input(0).producer(Op::quantize);
  const std::optional<Grid> grid = grid_of(match.node);
  if (quantize == nullptr || !grid || grid_of(*quantize) != grid ||
      source_grid(quantize->input(0)) != grid) {
    return {};
  }
  return {match[0].with(quantize->input(0))};
}

bool is_handed_out(const Value& value) {
  return std::ranges::any_of(value.uses(), [](const Use& use) {
    return use.user->op() == Op::yield ||
           (rearranges(*use.user) && is_handed_out(use.user->output()));
  });
}

// transpose(quantize(x)) -> quantize(transpose(dequantize(quantize(x)))), and likewise with other
// moves, so that an integer graph's output has its scale
Results quantize_last(const Match& match) {
  const Node* quantize = match.node.input(0).producer(Op::quantize);
  if (quantize == nullptr || !grid_of(*quantize) || !rearranges(match.node) ||
      !is_handed_out(match.node.output()) || !is_computed_from_bytes(quantize->input(0))) {
    return {};
  }
  const auto convert = [&](Op op, const Formula& x, ElementType to) {
    return x.with(
        match.builder.emit(op, {x, quantize->input(1), quantize->optional_input(2)}, {{"to", to}}));
  };
  const Formula moved = match.on(convert(Op::dequantize, match[0], f32));
  return {convert(Op::quantize, moved, match.y().element)};
}

// gather(a table that stands for bytes, i) -> (cast(gather(bytes, i)) - zero points) * scales
Results gather_integers(const Match& match) {
  const Constant* table = match.node.input(0).constant();
  const Quantization* quantization = table != nullptr ? table->quantization() : nullptr;
  if (quantization == nullptr || quantization->minimums || axis_of(match.node) != 0) return {};
  if (has_nibbles(*quantization)) return {};
  // The rows of a table that is rounded to its readers' grid need no scaling.
  if (target_grid(match.node.output())) return {};
  const int64_t count = quantization->scales.count();
  if (count != 1 && (count != table->shape()[0] || quantization->block[0] != 1)) return {};
  const auto rows = [&](const Constant& all) {
    const Formula whole = match[0].constant(all);
    return (all.count() == 1 ? whole.reshape({}) : whole.gather(match[1])).cast(f32);
  };
  Formula steps = rows(quantization->integers);
  if (quantization->zero_points) steps = steps - rows(*quantization->zero_points);
  return {steps * rows(quantization->scales)};
}

/// Returns a scale or a zero point, shaped to broadcast against the first operand.
Formula parameter(const Match& match, size_t operand, ElementType element) {
  const Formula values = match[operand].cast(element);
  // Where there is no such axis, a vector of open length can only have one entry.
  const int64_t given = match.attributes.integer("axis");
  const bool has_axis = -match.rank() <= given && given < match.rank();
  if (values.type().count() == 1 || !has_axis) return values.reshape({});
  const int64_t axis = axis_of(match.node);
  const int64_t block = match.attributes.integer("block");
  if (block == 0) return along(values, axis, match.rank());
  return values.gather(words(match[0].positions(axis)) / static_cast<double>(block), axis);
}

// quantize(x, s, z) -> cast(clamp(round(x / s) + z))
Results expand_quantize(const Match& match) {
  const ElementType to = match.y().element;
  if (info(to).bits > 16 || carried_grid(match.node.output())) return {};
  Formula steps = steps_of(match.node, match[0].cast(f32), parameter(match, 1, f32));
  // Two half floats have a half float as their quotient.
  if (match.x().element == match[1].element()) steps = steps.cast(match.x().element).cast(f32);
  if (is_real(to)) {
    // To subtract a zero keeps the sign of another.
    if (match.has(2)) steps = steps - (0 - parameter(match, 2, f32));
    return {steps.apply(Op::cast, {},
                        {{"to", to}, {"no_saturation", match.attributes.flag("no_saturation")}})};
  }
  steps = steps.apply(Op::round);
  if (match.has(2)) steps = steps + parameter(match, 2, f32);
  const double count = std::ldexp(1, info(to).bits);
  const double least = is_signed(to) ? -count / 2 : 0;
  return {clamped(steps, least, least + count - 1).cast(to)};
}

// dequantize(x, s, z) -> (cast(x) - z) * s
Results expand_dequantize(const Match& match) {
  if (carried_grid(match[0])) return {};
  const ElementType element = is_integer(match.y().element) ? i32 : f32;
  Formula steps = match[0].cast(element);
  if (match.has(2)) steps = steps - parameter(match, 2, element);
  return {(steps * parameter(match, 1, element)).cast(match.y().element)};
}

}  // namespace

std::vector<Rule> pairing_rules() {
  return {
      rule("unfuse-dequantize", "quantized_conv(x, W, s, z) -> conv(dequantize(x, s, z), W)",
           {Op::quantized_conv, Op::quantized_dense}, unfuse_dequantize),
      rule("dequantize-first", "dequantize(transpose(q)) -> transpose(dequantize(q))",
           {Op::dequantize}, dequantize_first),
      rule("round-once", "dequantize(quantize(x that is on their grid)) -> x", {Op::dequantize},
           round_once),
      rule("quantize-last",
           "transpose(quantize(x)) -> quantize(transpose(dequantize(quantize(x))))",
           Roots::with(trait::moves), quantize_last),
      rule("gather-integers", "gather(a quantized table) -> gather(its bytes) * gather(its scales)",
           {Op::gather}, gather_integers),
  };
}

std::vector<Rule> unpaired_rules() {
  return {
      rule("expand-quantize", "quantize(x, s, z) -> cast(clamp(round(x / s) + z))", {Op::quantize},
           expand_quantize),
      rule("expand-dequantize", "dequantize(x, s, z) -> (cast(x) - z) * s", {Op::dequantize},
           expand_dequantize),
  };
}

}  // namespace pith::litert

// Quantized models. LiteRT keeps a scale with a tensor of bytes, so its own operators serve only a
// `quantize` whose readers all undo it. The products between such pairs become integer ones later.
#include "optimizer/ir/quantization.h"

#include <algorithm>
#include <cmath>

#include "converter/litert/rules/site.h"

namespace pith::litert {
namespace {

using enum ElementType;

// quantized_conv(x, W, s, z) -> conv(dequantize(x, s, z), W), and dense
Results unfuse_dequantize(const Site& site) {
  const Node& node = site.node;
  Values operands = node.inputs().first(4);
  operands[0] =
      &site.builder.emit(Op::dequantize, {site[0], site[4], node.optional_input(5)}, {{"to", f32}});
  const Op op = node.op() == Op::quantized_conv ? Op::conv : Op::dense;
  return {site[0].with(site.builder.emit(op, operands, site.attributes))};
}

// dequantize(transpose(q)) -> transpose(dequantize(q)), and likewise with views
Results dequantize_first(const Site& site) {
  const Node* move = site.node.input(0).producer();
  if (move == nullptr || !has_tensor_scale(site.node)) return {};
  const bool rearranges = move->has(trait::view) || move->op() == Op::transpose;
  if (!rearranges || move->op() == Op::bitcast) return {};
  Values operands = move->inputs();
  operands[0] = &site.on(site[0].with(move->input(0)), {{"axis", 0}}).value();
  return {site[0].with(site.builder.emit(move->op(), operands, move->attributes()))};
}

// gather(a table that stands for bytes, i) -> (cast(gather(bytes, i)) - zero points) * scales
Results gather_integers(const Site& site) {
  const Constant* table = site.node.input(0).constant();
  const Quantization* quantization = table != nullptr ? table->quantization() : nullptr;
  if (quantization == nullptr || quantization->minimums || axis_of(site.node) != 0) return {};
  const int64_t count = quantization->scales.count();
  if (count != 1 && (count != table->shape()[0] || quantization->block[0] != 1)) return {};
  const auto rows = [&](const Constant& all) {
    const Formula whole = site[0].constant(all);
    return (all.count() == 1 ? whole.reshape({}) : whole.gather(site[1])).cast(f32);
  };
  Formula steps = rows(quantization->integers);
  if (quantization->zero_points) steps = steps - rows(*quantization->zero_points);
  return {steps * rows(quantization->scales)};
}

/// A scale or a zero point, shaped to broadcast against the first operand.
Formula parameter(const Site& site, size_t operand, ElementType element) {
  const Formula values = site[operand].cast(element);
  if (values.type().count() == 1) return values.reshape({});
  const int64_t axis = axis_of(site.node);
  const int64_t block = site.attributes.integer("block");
  if (block == 0) return along(values, axis, site.rank());
  return values.gather(words(site[0].positions(axis)) / static_cast<double>(block), axis);
}

// quantize(x, s, z) -> cast(clamp(round(x / s) + z))
Results expand_quantize(const Site& site) {
  const ElementType to = site.y().element;
  const auto is_undone = [](const Use& use) {
    return use.user->op() == Op::dequantize && undoes_quantize(*use.user);
  };
  if (!is_integer(to) || info(to).bits > 16 ||
      std::ranges::all_of(site.node.output().uses(), is_undone)) {
    return {};
  }
  Formula steps = (site[0].cast(f32) / parameter(site, 1, f32)).apply(Op::round);
  if (site.has(2)) steps = steps + parameter(site, 2, f32);
  const double count = std::ldexp(1, info(to).bits);
  const double least = is_signed(to) ? -count / 2 : 0;
  return {clamped(steps, least, least + count - 1).cast(to)};
}

// dequantize(x, s, z) -> (cast(x) - z) * s
Results expand_dequantize(const Site& site) {
  if (undoes_quantize(site.node)) return {};
  const ElementType element = is_integer(site.y().element) ? i32 : f32;
  Formula steps = site[0].cast(element);
  if (site.has(2)) steps = steps - parameter(site, 2, element);
  return {(steps * parameter(site, 1, element)).cast(site.y().element)};
}

}  // namespace

std::vector<Rule> pairing_rules() {
  return {
      rule<unfuse_dequantize>("unfuse-dequantize",
                              "quantized_conv(x, W, s, z) -> conv(dequantize(x, s, z), W)",
                              {Op::quantized_conv, Op::quantized_dense}),
      rule<dequantize_first>("dequantize-first",
                             "dequantize(transpose(q)) -> transpose(dequantize(q))",
                             {Op::dequantize}),
      rule<gather_integers>("gather-integers",
                            "gather(a quantized table) -> gather(its bytes) * gather(its scales)",
                            {Op::gather}),
  };
}

std::vector<Rule> unpaired_rules() {
  return {
      rule<expand_quantize>("expand-quantize", "quantize(x, s, z) -> cast(clamp(round(x / s) + z))",
                            {Op::quantize}),
      rule<expand_dequantize>("expand-dequantize", "dequantize(x, s, z) -> (cast(x) - z) * s",
                              {Op::dequantize}),
  };
}

}  // namespace pith::litert

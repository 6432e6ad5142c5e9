// Operators that only pick elements pick bytes, which brings each `dequantize` and `quantize` next
// to the arithmetic that it serves.
#include <algorithm>

#include "converter/pith/bytes/ends.h"
#include "converter/pith/bytes/families.h"

namespace pith::bytes {
namespace {

/// Applies a `quantize` or a `dequantize` that has a grid to something else.
Formula likewise(const Node& conversion, const Formula& x) {
  return x.with(emit_on(x.builder(), conversion, x));
}

// transpose(dequantize(q)) -> dequantize(transpose(q)), and all else that only picks
Results pick_bytes(const Match& match) {
  if (!only_picks(match.node) || !Source::behind(match.node.input(0))) return {};
  const Node& dequantize = *match.node.input(0).producer();
  return {likewise(dequantize, match.on(match[0].with(dequantize.input(0))))};
}

// pad(dequantize(q), 0) -> dequantize(pad(q, the zero point))
Results pad_bytes(const Match& match) {
  const std::optional<Source> x = Source::behind(match.node.input(0));
  if (!x || (match.has(2) && !is_splat(match.node.input(2), 0))) return {};
  const ElementType element = x->bytes->element();
  Value& zero = match.builder.scalar(element, x->grid.zero_point_in(element));
  return {likewise(*match.node.input(0).producer(),
                   match.again({x->bytes, match[1], zero, match.node.optional_input(3)}))};
}

/// Otherwise the maximum might be -Inf, for which no byte stands.
bool has_no_empty_window(const Attributes& pool) {
  const auto window = pool.integers("window");
  const auto pads = pool.integers("pads");
  for (size_t i = 0; i < pads.size(); ++i) {
    if (pads[i] >= window[i % window.size()]) return false;
  }
  const auto is_one = [](int64_t number) { return number == 1; };
  return std::ranges::all_of(pool.integers("dilations"), is_one);
}

// max_pool(dequantize(q)) -> dequantize(integer_max_pool(q))
Results max_pool_bytes(const Match& match) {
  const std::optional<Source> x = Source::behind(match.node.input(0));
  if (!x || !has_no_empty_window(match.attributes)) return {};
  const Formula greatest =
      x->as_signed(match.builder).apply(Op::integer_max_pool, {}, match.attributes);
  return {greatest.with(emit_dequantize(match.builder, greatest, x->grid))};
}

// quantize(concat(a, b)) -> concat(quantize(a), quantize(b)), and likewise with views
Results quantize_first(const Match& match) {
  const Value& floats = match.node.input(0);
  const Node* move = floats.only_user() != nullptr ? floats.producer() : nullptr;
  if (move == nullptr || !ordinary_grid(match.node)) return {};
  const bool is_view = move->has(trait::view) && only_picks(*move);
  if (!is_view && move->op() != Op::concat) return {};
  Values operands = move->inputs();
  for (Value*& operand : std::span(operands).first(is_view ? 1 : operands.size())) {
    operand = &likewise(match.node, match[0].with(*operand)).value();
  }
  return {match[0].with(match.builder.emit(move->op(), operands, move->attributes()))};
}

}  // namespace

bool only_picks(const Node& node) {
  if (node.op() != Op::resize) return rearranges(node);
  const Attributes& attributes = node.attributes();
  return attributes.choice<Interpolation>("interpolation") == Interpolation::nearest &&
         attributes.choice<Coordinates>("coordinates") != Coordinates::tf_crop_and_resize;
}

std::vector<Rule> movement_rules() {
  return {
      rule("pick-bytes", "transpose(dequantize(q)) -> dequantize(transpose(q))",
           {Op::identity, Op::reshape, Op::squeeze, Op::unsqueeze, Op::transpose, Op::slice,
            Op::gather, Op::resize},
           pick_bytes),
      rule("pad-bytes", "pad(dequantize(q), 0) -> dequantize(pad(q, the zero point))", {Op::pad},
           pad_bytes),
      rule("max-pool-bytes", "max_pool(dequantize(q)) -> dequantize(integer_max_pool(q))",
           {Op::max_pool}, max_pool_bytes),
      rule("quantize-first", "quantize(concat(a, b)) -> concat(quantize(a), quantize(b))",
           {Op::quantize}, quantize_first),
  };
}

}  // namespace pith::bytes

// Functions by table, sums, products, averages and interpolation, from bytes to bytes.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "converter/pith/bytes/ends.h"
#include "converter/pith/bytes/families.h"

namespace pith::bytes {
namespace {

/// Returns all that a tensor of bytes can hold, in the order of their bits.
std::optional<Constant> all_bytes(const Value& bytes) {
  if (!is_byte(bytes.element())) return {};
  std::vector<uint8_t> bits(256);
  std::iota(bits.begin(), bits.end(), 0);
  return Constant::copy(bytes.element(), {256}, bits.data());
}

// quantize(f(dequantize(q))) -> lookup(q, f of each byte)
Results function_by_table(const Match& match) {
  if (!ordinary_grid(match.node)) return {};
  const auto function = Tabulation::of(match.node, &all_bytes);
  if (!function || !function->argument->type.has_rank(match.y().rank())) return {};
  const Formula x = match[0].with(*function->argument);
  if (function->table == all_bytes(x)) return {x};
  return {x.apply(Op::lookup, {x.constant(function->table)})};
}

/// An operator of some kind that is all there is between bytes and a `quantize`.
struct Step {
  static std::optional<Step> before(const Node& quantize, std::initializer_list<Op> ops) {
    const std::optional<Target> y = Target::of(quantize);
    const Node* node = y ? y->producer() : nullptr;
    if (node == nullptr || std::ranges::count(ops, node->op()) == 0) return {};
    const std::optional<Source> x = Source::behind(node->input(0));
    return x ? std::optional(Step{*node, *x, *y}) : std::nullopt;
  }

  /// Returns how many steps of the result one of the source is.
  double ratio(const Source& source) const { return double{source.grid.scale} / y.grid.scale; }

  const Node& node;
  Source x;
  Target y;
};

/// Two factors as whole multiples of one multiplier.
struct CommonMultiplier {
  static CommonMultiplier of(double a, double b) {
    const double larger = std::max(std::abs(a), std::abs(b));
    CommonMultiplier best;
    for (int parts = 1; parts <= INT16_MAX; ++parts) {
      const std::optional<int32_t> multiplier = multiplier_for(larger / parts);
      if (multiplier.value_or(0) == 0) continue;
      const double unit = *multiplier * multiplier_unit;
      const double p = std::round(a / unit);
      const double q = std::round(b / unit);
      const double error = 255 * (std::abs(p * unit - a) + std::abs(q * unit - b));
      if (error < best.error && std::max(std::abs(p), std::abs(q)) <= INT16_MAX) {
        best = {static_cast<int64_t>(p), static_cast<int64_t>(q), *multiplier, error};
      }
    }
    return best;
  }

  int64_t a = 0;
  int64_t b = 0;
  int64_t multiplier = 0;
  /// The most, in steps of a sum of bytes.
  double error = INFINITY;
};

// quantize(dequantize(a) + dequantize(b)) -> integer_add(a, b), and sub
Results add_bytes(const Match& match) {
  const auto step = Step::before(match.node, {Op::add, Op::sub});
  const auto b = step ? Source::behind(step->node.input(1)) : std::nullopt;
  if (!b || makes_ties(step->ratio(step->x)) || makes_ties(step->ratio(*b))) return {};
  const double sign = step->node.op() == Op::sub ? -1 : 1;
  const auto factors = CommonMultiplier::of(step->ratio(step->x), sign * step->ratio(*b));
  if (factors.error > most_error) return {};
  const Attributes attributes = {
      {"a_factor", factors.a},
      {"b_factor", factors.b},
      {"bias", -factors.a * step->x.grid.zero_point - factors.b * b->grid.zero_point},
      {"multiplier", factors.multiplier}};
  return step->y.finish(emit(Op::integer_add,
                             {step->x.as_signed(match.builder), b->as_signed(match.builder)},
                             attributes.with(step->y.attributes())));
}

// quantize(dequantize(a) * dequantize(b)) -> integer_mul(a, b)
Results multiply_bytes(const Match& match) {
  const auto step = Step::before(match.node, {Op::mul});
  const auto b = step ? Source::behind(step->node.input(1)) : std::nullopt;
  if (!b) return {};
  const double factor = step->ratio(step->x) * b->grid.scale;
  const std::optional<int32_t> multiplier = multiplier_for(factor);
  if (!multiplier || makes_ties(factor)) return {};
  const Attributes attributes = {{"a_zero", int64_t{step->x.grid.zero_point}},
                                 {"b_zero", int64_t{b->grid.zero_point}},
                                 {"multiplier", int64_t{*multiplier}}};
  return step->y.finish(emit(Op::integer_mul,
                             {step->x.as_signed(match.builder), b->as_signed(match.builder)},
                             attributes.with(step->y.attributes())));
}

/// Whether a mean is over all axes but the first and the last.
bool is_over_positions(const Node& mean) {
  if (!is_ranked(mean) || mean.input(0).type.rank() < 3) return false;
  const size_t rank = mean.input(0).type.rank();
  auto axes = constant_axes(mean.optional_input(1), rank);
  if (axes) std::ranges::sort(*axes);
  return axes == consecutive(1, static_cast<int64_t>(rank) - 2);
}

// quantize(average_pool(dequantize(q))) -> integer_average_pool(q), and reduce_mean
Results average_bytes(const Match& match) {
  const auto step = Step::before(match.node, {Op::average_pool, Op::reduce_mean});
  // Beyond this ratio, the rounded average might not fit 32 bits.
  if (!step || step->y.clamps() || step->ratio(step->x) > 0x1p20) return {};
  const Attributes grids = {{"scale", static_cast<float>(step->ratio(step->x))},
                            {"x_zero", int64_t{step->x.grid.zero_point}},
                            {"zero", int64_t{step->y.grid.zero_point}}};
  const Attributes& given = step->node.attributes();
  const Formula x = step->x.as_signed(match.builder);
  if (step->node.op() == Op::average_pool) {
    return step->y.finish(x.apply(Op::integer_average_pool, {}, given.with(grids)));
  }
  if (!is_over_positions(step->node)) return {};
  const Formula mean = x.apply(Op::integer_mean, {}, grids);
  return step->y.finish(given.flag("keep_axes") ? mean.unsqueeze(consecutive(1, match.rank() - 2))
                                                : mean);
}

// quantize(resize(dequantize(q))) -> resize(q), where both have one grid
Results resize_bytes(const Match& match) {
  const auto step = Step::before(match.node, {Op::resize});
  if (!step || step->y.clamps() || step->x.grid != step->y.grid) return {};
  const Attributes& given = step->node.attributes();
  if (given.choice<Coordinates>("coordinates") == Coordinates::tf_crop_and_resize) return {};
  // An odd zero point turns exact ties the other way. Other scales blur those anyway.
  const Grid grid = step->y.grid;
  if (grid.zero_point % 2 != 0 && has_few_digits(grid.scale)) return {};
  Values operands = step->node.inputs();
  operands[0] = &step->x.as_signed(match.builder).value();
  return step->y.finish(
      match[0].with(match.builder.emit(Op::resize, operands, given.with({{"rounds", true}}))));
}

}  // namespace

std::vector<Rule> arithmetic_rules() {
  return {
      rule("function-by-table", "quantize(f(dequantize(q))) -> lookup(q, f of each byte)",
           {Op::quantize}, function_by_table),
      rule("add-bytes", "quantize(dequantize(a) + dequantize(b)) -> integer_add(a, b)",
           {Op::quantize}, add_bytes),
      rule("multiply-bytes", "quantize(dequantize(a) * dequantize(b)) -> integer_mul(a, b)",
           {Op::quantize}, multiply_bytes),
      rule("average-bytes", "quantize(average_pool(dequantize(q))) -> integer_average_pool(q)",
           {Op::quantize}, average_bytes),
      rule("resize-bytes", "quantize(resize(dequantize(q))) -> resize(q)", {Op::quantize},
           resize_bytes),
  };
}

}  // namespace pith::bytes

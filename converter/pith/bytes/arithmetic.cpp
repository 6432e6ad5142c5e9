// Functions by table, sums, products, averages and interpolation, from bytes to bytes.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "converter/pith/bytes/families.h"
#include "converter/pith/bytes/grid.h"
#include "optimizer/ir/folding.h"

namespace pith::bytes {
namespace {

using enum ElementType;

/// Works out what a value is for each byte, where it is a function of one tensor's bytes alone.
class Tabulator {
 public:
  std::optional<Constant> apply(const Node& node) {
    std::vector<const Constant*> operands;
    for (Value* operand : node.inputs()) {
      const std::optional<Constant>& table = table_of(*operand);
      if (!table) return {};
      operands.push_back(&*table);
    }
    const auto results = evaluate(node.op(), node.attributes(), operands);
    return results ? std::optional(results->front()) : std::nullopt;
  }

  /// Returns what the function takes, which may be null.
  Value* argument() const { return argument_; }

  static Constant all_bytes(ElementType element) {
    std::vector<uint8_t> bytes(256);
    std::iota(bytes.begin(), bytes.end(), 0);
    return Constant::copy(element, {256}, bytes.data());
  }

 private:
  static constexpr int most_nodes = 32;

  const std::optional<Constant>& table_of(Value& value) {
    if (!tables_.contains(&value)) tables_.emplace(&value, tabulate(value));
    return tables_.at(&value);
  }

  std::optional<Constant> tabulate(Value& value) {
    if (const Constant* constant = value.constant()) {
      return constant->count() == 1 ? std::optional(constant->reshaped({})) : std::nullopt;
    }
    if (value.element() == i8 || value.element() == u8) {
      if (argument_ != nullptr) return {};
      argument_ = &value;
      return all_bytes(value.element());
    }
    const Node* node = value.producer();
    const bool is_pointwise =
        node != nullptr && (node->has(trait::elementwise) || Source::behind(value));
    return is_pointwise && ++nodes_ <= most_nodes ? apply(*node) : std::nullopt;
  }

  std::map<const Value*, std::optional<Constant>> tables_;
  Value* argument_ = nullptr;
  int nodes_ = 0;
};

// quantize(f(dequantize(q))) -> lookup(q, f of each byte)
Results function_by_table(const Match& match) {
  if (!grid_of(match.node)) return {};
  Tabulator tabulator;
  const std::optional<Constant> table = tabulator.apply(match.node);
  const Value* argument = tabulator.argument();
  if (!table || argument == nullptr || !argument->type.has_rank(match.y().rank())) return {};
  const Formula x = match[0].with(*tabulator.argument());
  if (*table == Tabulator::all_bytes(x.element())) return {x};
  return {x.apply(Op::lookup, {x.constant(*table)})};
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
      {"bias", -factors.a * step->x.grid.zero - factors.b * b->grid.zero},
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
  const Attributes attributes = {{"a_zero", int64_t{step->x.grid.zero}},
                                 {"b_zero", int64_t{b->grid.zero}},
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
  if (!step || step->y.clamps() || step->ratio(step->x) > 0x1p20) return {};
  const Attributes grids = {{"scale", static_cast<float>(step->ratio(step->x))},
                            {"x_zero", int64_t{step->x.grid.zero}},
                            {"zero", int64_t{step->y.grid.zero}}};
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
  if (grid.zero % 2 != 0 && makes_ties(grid.scale * 0x1p-101)) return {};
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

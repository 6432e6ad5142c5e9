#include "optimizer/ir/byte_runs.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <map>

#include "optimizer/ir/folding.h"

namespace pith {
namespace {

using enum ElementType;

const Constant* single_constant(const Value* value) {
  const Constant* constant = value != nullptr ? value->constant() : nullptr;
  return constant != nullptr && constant->count() == 1 ? constant : nullptr;
}

class Tabulator {
 public:
  explicit Tabulator(Tabulation::Domain domain) : domain_(domain) {}

  std::optional<Constant> apply(const Node& node, int depth) {
    if (depth >= deepest || (!node.has(trait::elementwise) && !grid_of(node))) return {};
    std::vector<const Constant*> operands;
    for (Value* operand : node.inputs()) {
      if (!tables_.contains(operand)) tables_.emplace(operand, tabulate(*operand, depth + 1));
      const std::optional<Constant>& table = tables_.at(operand);
      if (!table) return {};
      operands.push_back(&*table);
    }
    const auto results = evaluate(node.op(), node.attributes(), operands);
    return results ? std::optional(results->front()) : std::nullopt;
  }

  Value* argument() const { return argument_; }

 private:
  static constexpr int deepest = 32;

  std::optional<Constant> tabulate(Value& value, int depth) {
    if (const Constant* constant = value.constant()) {
      return constant->count() == 1 ? std::optional(constant->reshaped({})) : std::nullopt;
    }
    if (const std::optional<Constant> all = domain_(value)) {
      return std::exchange(argument_, &value) == nullptr ? all : std::nullopt;
    }
    return value.producer() != nullptr ? apply(*value.producer(), depth) : std::nullopt;
  }

  Tabulation::Domain domain_;
  std::map<const Value*, std::optional<Constant>> tables_;
  Value* argument_ = nullptr;
};

size_t constant_side(const Node& affine) { return affine.input(0).constant() != nullptr ? 0 : 1; }

bool append(AffineRun& run, const Node& node) {
  const Constant& constant = affine_constant(node);
  if (constant.count() > 1) {
    const Shape& shape = constant.shape();
    const int64_t own = std::ranges::find(shape, constant.count()) - shape.end();
    if (own == 0 || run.axis.value_or(own) != own) return false;
    run.axis = own;
    run.slopes.resize(constant.count(), run.slopes[0]);
    run.offsets.resize(constant.count(), run.offsets[0]);
  }
  const std::vector<double> numbers = constant.reals();
  const bool subtracts = node.op() == Op::sub;
  for (size_t index = 0; index < run.slopes.size(); ++index) {
    const double number = numbers[index % numbers.size()];
    const double factor = node.op() == Op::mul                    ? number
                          : node.op() == Op::div                  ? 1 / number
                          : subtracts && constant_side(node) == 0 ? -1
                                                                  : 1;
    if (!std::isfinite(number) || !std::isfinite(factor)) return false;
    const double term = node.op() == Op::add ? number : subtracts ? -factor * number : 0;
    run.slopes[index] *= factor;
    run.offsets[index] = run.offsets[index] * factor + term;
  }
  return true;
}

}  // namespace

std::optional<Grid> grid_of(const Node& node) {
  const bool converts = node.op() == Op::quantize || node.op() == Op::dequantize;
  return converts ? grid_at(node, 1) : std::nullopt;
}

std::optional<Grid> grid_at(const Node& node, size_t position) {
  ElementType bytes = node.input(0).element();
  ElementType floats = node.output().element();
  if (node.op() == Op::quantize) std::swap(bytes, floats);
  if (floats != f32 || !is_byte(bytes)) return {};

  const Constant* scale = single_constant(node.optional_input(position));
  const Value* zero_point = node.optional_input(position + 1);
  const Constant* zero = single_constant(zero_point);
  if (scale == nullptr || scale->element() != f32 || (zero_point != nullptr && zero == nullptr) ||
      !(FLT_MIN <= scale->real(0) && scale->real(0) <= FLT_MAX)) {
    return {};
  }
  return Grid::of(bytes, scale->real(0), zero != nullptr ? zero->integer(0) : 0);
}

Value& emit_quantize(Builder& builder, Value& floats, Grid grid, ElementType bytes) {
  const Values operands = {floats, builder.scalar(f32, grid.scale),
                           builder.scalar(bytes, grid.zero_point_in(bytes))};
  return builder.emit(Op::quantize, operands, {{"to", bytes}});
}

Value& emit_dequantize(Builder& builder, Value& bytes, Grid grid) {
  const Values operands = {bytes, builder.scalar(f32, grid.scale),
                           builder.scalar(bytes.element(), grid.zero_point_in(bytes.element()))};
  return builder.emit(Op::dequantize, operands, {{"to", f32}});
}

bool rearranges(const Node& node) {
  const Op op = node.op();
  return (node.has(trait::view) && op != Op::bitcast) || op == Op::transpose || op == Op::slice ||
         op == Op::gather;
}

Value& emit_on(Builder& builder, const Node& node, Value& first) {
  Values operands = node.inputs();
  operands[0] = &first;
  return builder.emit(node.op(), operands, node.attributes());
}

std::optional<Tabulation> Tabulation::of(const Node& node, Domain domain) {
  Tabulator tabulator(domain);
  const std::optional<Constant> table = tabulator.apply(node, 0);
  if (!table || tabulator.argument() == nullptr) return {};
  return Tabulation{tabulator.argument(), *table};
}

bool is_affine(const Node& node) {
  const Op op = node.op();
  if (op != Op::add && op != Op::sub && op != Op::mul && op != Op::div) return false;
  const auto is_constant = [&](size_t side) {
    return node.input(side).constant() != nullptr && node.input(side).constant()->count() > 0;
  };
  return node.output().element() == f32 && (is_constant(1) || (op != Op::div && is_constant(0)));
}

const Constant& affine_constant(const Node& node) {
  return *node.input(constant_side(node)).constant();
}

std::optional<AffineRun> AffineRun::ending_in(const Node& last) {
  AffineRun run = {.source = &last.output()};
  for (const Node* node = &last; node != nullptr && is_affine(*node);
       node = run.source->producer()) {
    run.nodes.insert(run.nodes.begin(), node);
    run.source = &node->input(1 - constant_side(*node));
  }
  if (run.nodes.empty() || run.source->type != last.output().type) return {};
  for (const Node* node : run.nodes) {
    if (!append(run, *node)) return {};
  }
  return run;
}

}  // namespace pith

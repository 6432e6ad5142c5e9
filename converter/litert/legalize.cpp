#include "converter/litert/legalize.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "converter/litert/rules/families.h"
#include "optimizer/ir/formula.h"
#include "optimizer/passes/close_regions.h"
#include "optimizer/rewrite/driver.h"
#include "optimizer/rules/axes.h"

namespace pith::litert {
namespace {

using enum ElementType;
using Rules = std::vector<const Rule*>;

/// Returns some of the optimizer's rules in the order of their table. They must exist.
Rules rules_named(std::initializer_list<std::string_view> names) {
  Rules rules;
  for (const std::string_view name : names) rules.push_back(&rule_named(name));
  std::ranges::sort(rules);
  return rules;
}

struct Table {
  Table() {
    const auto add = [&](auto... families) {
      for (const std::vector<Rule>& family : {families()...}) {
        rules.insert(rules.end(), family.begin(), family.end());
      }
    };
    add(weight_rules, pairing_rules, byte_window_rules, byte_function_rules);
    for_bytes = rules.size();
    add(classical_rules, detection_rules);
    add(rank_rules, function_rules, layer_rules, window_rules, image_rules);
    expansions = rules.size();
    add(packed_product_rules);
    add(unpaired_rules, indexing_rules, movement_rules, cast_rules, double_rules, type_rules,
        integer_rules);
  }

  std::vector<Rule> rules;
  /// How many of them run first, on their own.
  size_t for_bytes;
  /// How many of them come before those that give operands their forms.
  size_t expansions;
};

const Table& table() {
  static const Table built;
  return built;
}

/// Adds the optimizer's rules that legalization cannot do without, whatever the options say.
Rules with_borrowed(std::span<const Rule> own) {
  Rules rules = rules_named({"dead-code", "fold-constants", "drop-identity", "merge-casts",
                             "common-subexpressions", "lower-tan", "lower-acos", "lower-asinh",
                             "lower-acosh", "lower-atanh"});
  for (const Rule& rule : own) rules.push_back(&rule);
  return rules;
}

/// Returns the rules that tidy up after the expansions.
Rules tidying_rules(const OptimizeOptions& options) {
  Rules rules = rules_named({"transpose-to-reshape", "merge-views-across", "single-to-reshape"});
  for (const Rule& rule : rule_table()) {
    if (rule.phase == Phase::simplify) rules.push_back(&rule);
  }
  std::erase_if(rules, [&](const Rule* rule) { return !is_enabled(*rule, options); });
  std::ranges::sort(rules);
  return rules;
}

/// Over no elements, LiteRT's largest and least floats are finite. No rule could do this, since it
/// would apply to its own result.
void guard_empty_extremes(const Module& module) {
  walk(module.body(), [](Node& node) {
    if (node.op() != Op::reduce_max && node.op() != Op::reduce_min) return;
    const Type& type = node.input(0).type;
    if (!is_real(type.element) || !type.ranked() || type.fixed_shape() || Reduced::by(node)) return;
    Value& extreme = node.output();
    const std::vector uses(extreme.uses().begin(), extreme.uses().end());
    Builder builder(*node.next());
    const Formula is_empty = equals(Formula(builder, node.input(0)).count().reshape({}), 0);
    const double nothing = node.op() == Op::reduce_max ? -INFINITY : INFINITY;
    Value& guarded = where(is_empty, nothing, Formula(builder, extreme));
    for (const auto [user, operand] : uses) user->set_input(operand, &guarded);
  });
}

/// LiteRT adds a reduction's terms one by one in float32, so a longer sum would drift.
constexpr int64_t most_terms = 4096;

/// Sums equal chunks of the axis, and then their sums. The axis stays, with a size of 1.
Formula reduce_in_chunks(Op op, const Formula& x, int64_t axis) {
  constexpr int64_t longest_chunk = 1024;
  const Formula length = x.size(axis);
  const Formula chunks = length / longest_chunk + 1;
  const Formula chunk = (length + chunks - 1) / chunks;
  const Formula before = x.count(0, axis);
  const Formula after = x.count(axis + 1);
  const Formula padded =
      x.reshape({before, length, after}).pad(1, 0, maximum(chunks * chunk - length, 0));
  const Formula sums = padded.reshape({before, chunks, chunk, after}).sum(2).sum(1);
  const Formula sum = sums.reshape({x.shape(0, axis), 1, x.shape(axis + 1)});
  return op == Op::reduce_sum ? sum : sum / length.reshape({}).cast(x.element());
}

/// Where several axes are open, as a picture's are, each one alone is taken to be short.
Formula reduce_by_axes(Op op, Formula x, const std::vector<int64_t>& axes) {
  const Type type = x.type();
  const auto is_open = [&](int64_t axis) { return !type.size(axis).is_constant(); };
  const bool is_one_open = std::ranges::count_if(axes, is_open) == 1;
  for (const int64_t axis : axes) {
    if (type.size(axis) == 1) continue;
    const bool is_long = is_open(axis) ? is_one_open : type.size(axis).value() > most_terms;
    x = is_long ? reduce_in_chunks(op, x, axis) : x.reduce(op, {axis}, true);
  }
  return x;
}

void split_sum(Node& sum) {
  const Type& type = sum.input(0).type;
  const bool may_drift = is_real(type.element) && type.element != ElementType::f64;
  // Sums of bytes are exact.
  if (!may_drift || !type.ranked() || is_between_grids(sum)) return;
  const auto axes = axes_or_all(sum.optional_input(1), type.rank());
  const std::optional<Reduced> reduced = Reduced::by(sum);
  if (!axes || axes->empty() || (reduced && reduced->count <= most_terms)) return;
  Builder builder(sum);
  const Formula result =
      reduce_by_axes(sum.op(), widened(Formula(builder, sum.input(0))), *axes).cast(type.element);
  sum.output().replace_uses_with(sum.attributes().flag("keep_axes") ? result
                                                                    : result.squeeze(*axes));
}

/// Cuts each sum or mean of floats that may have many terms into short ones. No rule could do this,
/// since along an open axis it would apply to its own result.
void split_long_sums(const Module& module) {
  walk(module.body(), [](Node& node) {
    if (node.op() == Op::reduce_sum || node.op() == Op::reduce_mean) split_sum(node);
  });
}

/// Selection reads the number of segments from the `expand` that they start as. A region may have
/// come to share that with the graph around it, and would then see only its result.
void copy_segment_starts(const Module& module) {
  walk(module.body(), [](Node& node) {
    if (node.op() != Op::scatter_elements || !is_segment_reduction(node)) return;
    const Node* start = node.input(0).producer(Op::expand);
    if (start == nullptr || start->parent() == node.parent()) return;
    node.set_input(0, &Builder(node).emit(Op::expand, start->inputs()));
  });
}

// The rest works on closed regions, and adds nodes that the rules would remove.

Builder unfolding(Builder builder) {
  builder.folding = false;
  return builder;
}

/// LiteRT evaluates most operators on constants when it prepares them, but not a cast.
Value& late_number(Builder& builder, double number) {
  return builder.cast(builder.scalar(i32, number), i64);
}

/// Returns a constant, or beyond the folding budget a node that fills it in.
Value& zeros(Builder& builder, ElementType element, const std::vector<int64_t>& sizes) {
  Shape shape;
  shape.append(sizes);
  Value& zero = builder.scalar(element, 0);
  const Constant all = zero.constant()->broadcast(shape);
  return builder.module().fold_budget.spend(static_cast<int64_t>(all.bytes()))
             ? builder.constant(all)
             : builder.emit(Op::expand, {zero, builder.integers(sizes)});
}

/// LiteRT has no operator to end a run, but a gather beyond the end of its table does.
void fail_by_gather(Region& region) {
  const Node& owner = *region.owner();
  region.clear();
  Builder builder = unfolding(Builder(region));
  builder.emit(Op::gather, {builder.integers({0}), late_number(builder, 1)});
  Values results;
  for (const Value* result : owner.outputs()) {
    if (owner.op() == Op::while_) {
      results.push_back(&region.argument(result->index()));
      continue;
    }
    std::vector<int64_t> shape;
    for (const Size size : result->type.shape.value_or(std::vector<Size>()))
      shape.push_back(size.constant().value_or(1));
    results.push_back(&zeros(builder, result->element(), shape));
  }
  builder.yield(results);
}

/// LiteRT prepares a region ahead of running it, up to the first operator whose size depends on
/// data. This puts one first.
void defer_preparation(Region& region) {
  Builder builder = unfolding(Builder(*region.first()));
  builder.emit(Op::iota, {late_number(builder, 1)});
}

/// The shapes at hand may suit only the side of a branch that runs. And where a loop's state grows
/// from no rows to one, LiteRT would take it for a scalar that keeps its size.
bool cannot_be_prepared(const Region& region) {
  const Node& owner = *region.owner();
  if (owner.op() == Op::if_) return !std::ranges::all_of(region.arguments(), is_fixed_or_absent);
  const auto keeps_shape = [&](const Value* state) {
    return state->type == owner.input(state->index()).type;
  };
  return &region == &owner.region(1) &&
         !std::ranges::all_of(region.arguments().first(owner.outputs().size()), keeps_shape);
}

/// Each output of a subgraph must be a tensor of its own, which an operator writes.
void separate_results(const Region& region) {
  Node& yield = *region.last();
  Builder builder = unfolding(Builder(yield));
  std::set<const Value*> seen;
  for (size_t index = 0; index < yield.inputs().size(); ++index) {
    Value& result = yield.input(index);
    if (result.producer() == nullptr || !seen.insert(&result).second) {
      yield.set_input(index, &builder.emit(Op::identity, {result}));
    }
  }
}

void finish_regions(const Module& module) {
  separate_results(module.body());
  walk(module.body(), [](const Node& node) {
    for (Region* region : node.regions()) {
      if (region->fails()) fail_by_gather(*region);
      if (cannot_be_prepared(*region)) defer_preparation(*region);
      separate_results(*region);
    }
  });
}

}  // namespace

std::span<const Rule> legalization_rules() { return table().rules; }

RuleHits legalize(Module& module, const OptimizeOptions& options) {
  const OptimizeOptions unlimited = {.math = options.math,
                                     .verify_each_rewrite = options.verify_each_rewrite};
  // Some forms need operands that are constants.
  module.fold_budget.approximate = true;
  guard_empty_extremes(module);
  RuleHits hits;
  {
    Driver driver(module, unlimited);
    driver.run(with_borrowed(legalization_rules().first(table().for_bytes)));
    driver.run(with_borrowed(legalization_rules().first(table().expansions)));
    if (!options.rewrite_limit) driver.run(tidying_rules(options));
    split_long_sums(module);
    driver.run(with_borrowed(legalization_rules()));
    hits = driver.hits();
  }
  copy_segment_starts(module);
  close_regions(module);
  finish_regions(module);
  return hits;
}

}  // namespace pith::litert

#include "converter/litert/legalize.h"

#include <algorithm>
#include <set>
#include <stdexcept>

#include "converter/litert/guards/guards.h"
#include "converter/litert/rules/families.h"
#include "converter/litert/rules/odd_scales.h"
#include "optimizer/ir/formula.h"
#include "optimizer/passes/close_regions.h"
#include "optimizer/rewrite/driver.h"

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
    add(classical_rules, rank_rules, function_rules);
    pointwise = rules.size();
    add(detection_rules, layer_rules, window_rules, image_rules);
    expansions = rules.size();
    add(packed_product_rules, axis_rules);
    add(unpaired_rules, indexing_rules, movement_rules, cast_rules, double_rules, type_rules,
        integer_rules);
  }

  std::vector<Rule> rules;
  /// How many of them run first, on their own.
  size_t for_bytes;
  /// How many of them leave layers whole.
  size_t pointwise;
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

/// Returns the rules that leave only LiteRT's forms. They turn a `dequantize` that has found no
/// partner into a cast, which must then stay one.
Rules last_rules() {
  Rules rules = with_borrowed(legalization_rules());
  std::erase_if(rules, [](const Rule* rule) { return rule->name == "dequantize-cast"; });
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
  RuleHits hits;
  {
    Driver driver(module, unlimited);
    driver.run(with_borrowed(legalization_rules().first(table().for_bytes)));
    driver.run(with_borrowed(legalization_rules().first(table().pointwise)));
    if (options.math != Math::fast) guard_infinities(module);
    guard_quantized_nans(module);
    driver.run(with_borrowed(legalization_rules().first(table().expansions)));
    if (!options.rewrite_limit) driver.run(tidying_rules(options));
    split_long_sums(module);
    guard_empty_tensors(module);
    if (!driver.run(last_rules())) throw std::logic_error("LiteRT's rules do not come to rest");
    hits = driver.hits();
  }
  copy_segment_starts(module);
  close_regions(module);
  finish_regions(module);
  return hits;
}

}  // namespace pith::litert

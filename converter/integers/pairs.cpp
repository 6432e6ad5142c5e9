#include "converter/integers/pairs.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "converter/halves/copies.h"
#include "converter/integers/byte_forms.h"
#include "converter/integers/choice.h"
#include "converter/integers/disjoint_sets.h"
#include "optimizer/ir/byte_runs.h"

namespace pith {
namespace {

Value& emit_pair(Builder& builder, Value& value, Grid grid) {
  return emit_dequantize(builder, emit_quantize(builder, value, grid, ElementType::i8), grid);
}

std::vector<size_t> rounded_operands(const ByteNode& each) {
  return each.node->has(trait::epilogue) ? std::vector<size_t>{0} : byte_operands(*each.node);
}

/// Gives one set of parameters to all the tensors that moves and pools connect.
class SharedParameters {
 public:
  SharedParameters(const Module& module, std::span<const ByteNode> nodes, const TensorNames& names,
                   const IntegerOptions& options)
      : sets_(module.value_count()) {
    for (const auto [node, gives_bytes] : nodes) {
      if (!keeps_parameters(*node)) continue;
      for (const size_t operand : byte_operands(*node)) {
        sets_.join(node->input(operand).id(), node->output().id());
      }
    }
    std::unordered_set<const Value*> made;
    const auto note = [&](const Value& value, std::optional<Grid> prescribed) {
      const std::optional<ValueRange> range = measurement_of(options, names.of(value)).range;
      if (range) demands_[sets_.find(value.id())].add(*range, prescribed);
    };
    for (const ByteNode& each : nodes) {
      for (const size_t operand : rounded_operands(each)) {
        if (!made.contains(&each.node->input(operand))) note(each.node->input(operand), {});
      }
      if (!each.gives_bytes) continue;
      made.insert(&each.node->output());
      if (brings_new_values(*each.node)) {
        note(each.node->output(), prescribed_parameters(*each.node));
      }
    }
  }

  Grid of(const Value& value) const {
    const Demand& demand = demands_.at(sets_.find(value.id()));
    return demand.prescribed.value_or(grid_covering(*demand.range));
  }

 private:
  struct Demand {
    void add(ValueRange other, std::optional<Grid> wanted) {
      prescribed = !range || prescribed == wanted ? wanted : std::nullopt;
      range = range ? ValueRange{std::min(range->low, other.low), std::max(range->high, other.high)}
                    : other;
    }

    std::optional<ValueRange> range;
    std::optional<Grid> prescribed;
  };

  /// A maximum is clipped wherever its operand is, so its range counts too.
  static bool brings_new_values(const Node& node) {
    const auto is_constant = [](const Value* operand) {
      return is_float32(operand) && operand->constant() != nullptr;
    };
    if (!keeps_parameters(node) || node.op() == Op::max_pool) return true;
    return node.op() != Op::resize && std::ranges::any_of(node.inputs(), is_constant);
  }

  DisjointSets sets_;
  std::map<size_t, Demand> demands_;
};

/// Has the readers of a node's result read it rounded, and returns that.
Value& round_result(Node& node, Grid parameters) {
  const std::optional<Grid> prescribed = prescribed_parameters(node);
  Value& rounded = interpose(node, [&](Builder& builder) -> Value& {
    Value* value = &node.output();
    if (node.op() == Op::cast) {
      value = &emit_dequantize(builder, node.input(0), *prescribed);
    } else if (prescribed && prescribed != parameters) {
      value = &emit_pair(builder, *value, *prescribed);
    }
    return emit_pair(builder, *value, parameters);
  });
  if (is_dead(node)) node.erase();
  for (const std::vector uses(rounded.uses().begin(), rounded.uses().end()); const Use use : uses) {
    if (use.user->has(trait::shape_only)) {
      use.user->set_input(use.operand, &rounded.producer()->input(0));
    }
  }
  return rounded;
}

}  // namespace

std::map<std::string, Grid> insert_pairs(Module& module, std::span<const ByteNode> nodes,
                                         const TensorNames& names, const IntegerOptions& options) {
  const SharedParameters shared(module, nodes, names, options);
  std::map<std::string, Grid> used;
  const auto parameters_of = [&](const Value& value) {
    return used[names.of(value)] = shared.of(value);
  };
  std::unordered_set<const Node*> on_bytes;
  for (const ByteNode& each : nodes) on_bytes.insert(each.node);
  std::unordered_set<const Value*> settled;
  Copies copies;
  for (const ByteNode& each : nodes) {
    Node& node = *each.node;
    for (const size_t operand : rounded_operands(each)) {
      Value& value = node.input(operand);
      if (settled.contains(&value)) continue;
      node.set_input(operand, &copies.of(value, node, [&](Builder& builder) -> Value& {
        return emit_pair(builder, value, parameters_of(value));
      }));
    }
    if (!each.gives_bytes) continue;
    Value& result = node.output();
    const bool is_within = is_bounded_sum(result) && on_bytes.contains(result.only_user());
    settled.insert(is_within ? &result : &round_result(node, parameters_of(result)));
  }
  return used;
}

}  // namespace pith

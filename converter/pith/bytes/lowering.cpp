#include "converter/pith/bytes/lowering.h"

#include <algorithm>

#include "converter/pith/bytes/ends.h"
#include "converter/pith/bytes/families.h"
#include "optimizer/optimize.h"
#include "optimizer/rewrite/driver.h"

namespace pith::bytes {
namespace {

using enum ElementType;

/// The u8 result of a `quantize`, all that is only moved from it, and the nodes that read those.
class UnsignedBytes {
 public:
  /// Returns whether nothing but a constant zero point shows the sign of the bytes.
  bool gather(Value& bytes) {
    values_.push_back(&bytes);
    return std::ranges::all_of(bytes.uses(), [&](const Use& use) {
      Node& user = *use.user;
      if (user.has(trait::shape_only)) return true;
      if (use.operand != 0) return false;
      if (only_picks(user)) return gather(user.output());
      readers_.push_back(&user);
      return ordinary_grid(user).has_value() && user.op() != Op::quantize;
    });
  }

  void make_signed(Node& quantize) {
    const Grid grid = *ordinary_grid(quantize);
    for (Node* reader : readers_) shift_zero_point(*reader);
    for (Value* value : values_) value->type.element = i8;
    Builder builder(quantize);
    builder.folding = false;
    Value& result = emit_quantize(builder, quantize.input(0), grid, i8);
    result.name = quantize.output().name;
    result.type = quantize.output().type;
    quantize.output().replace_uses_with(result);
    quantize.erase();
  }

 private:
  static void shift_zero_point(Node& reader) {
    const size_t position = scale_operand(reader) + 1;
    Values operands = reader.inputs();
    operands.resize(std::max(operands.size(), position + 1));
    operands[position] = &Builder(reader).scalar(i8, ordinary_grid(reader)->zero_point);
    reader.set_inputs(operands);
  }

  Values values_;
  std::vector<Node*> readers_;
};

/// The runtime's operators take i8, which is u8 less 128.
void make_bytes_signed(const Module& module) {
  walk(module.body(), [](Node& node) {
    if (node.op() != Op::quantize || node.output().element() != u8 || !ordinary_grid(node)) return;
    if (UnsignedBytes bytes; bytes.gather(node.output())) bytes.make_signed(node);
  });
}

bool has_bytes(const Module& module) {
  bool found = false;
  walk(module.body(), [&](const Node& node) {
    found |= node.op() == Op::quantize || node.op() == Op::quantized_dense ||
             node.op() == Op::quantized_conv;
  });
  return found;
}

}  // namespace

std::span<const Rule> lowering_rules() {
  static const std::vector<Rule> rules = [] {
    std::vector<Rule> all = arithmetic_rules();
    std::ranges::move(product_rules(), std::back_inserter(all));
    for (Rule& rule : all) rule.tier = Tier::rounding;
    std::ranges::move(movement_rules(), std::back_inserter(all));
    return all;
  }();
  return rules;
}

RuleHits lower(Module& module, const OptimizeOptions& options) {
  RuleHits hits;
  if (!has_bytes(module)) return hits;
  if (!options.rewrite_limit && is_enabled(rule_named("dead-code"), options)) {
    make_bytes_signed(module);
    std::vector<const Rule*> rules = {&rule_named("dead-code")};
    for (const Rule& rule : lowering_rules()) {
      if (is_enabled(rule, options)) rules.push_back(&rule);
    }
    Driver driver(module, options);
    driver.run(rules);
    hits = driver.hits();
  }
  store_weight_sums(module);
  return hits;
}

}  // namespace pith::bytes

#include "optimizer/ir/verifier.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "optimizer/errors/error.h"
#include "optimizer/ir/inference.h"
#include "optimizer/ir/queries.h"

namespace pith {
namespace {

void check(bool holds, const Node& node, std::string_view fault) {
  if (holds) return;
  throw std::logic_error(fmt::format("invalid IR: {} ({}) {}", name_of(node.op()),
                                     node.origins.empty() ? "no origin" : node.origins[0], fault));
}

bool all_compatible(std::span<Value* const> a, std::span<Value* const> b) {
  return std::ranges::equal(a, b, compatible, &Value::type, &Value::type);
}

bool is_condition(const Value& value) {
  return value.type.is_tensor() && value.element() == ElementType::boolean;
}

void check_if(const Node& node) {
  check(node.regions().size() == 2 && is_condition(node.input(0)), node, "is malformed");
  const Region& then_branch = node.region(0);
  const Region& else_branch = node.region(1);
  check(!then_branch.fails() || !else_branch.fails(), node, "fails in both branches");
  check(then_branch.fails() || else_branch.fails() ||
            then_branch.results().size() == else_branch.results().size(),
        node, "has branches with different numbers of results");
  for (const Region* branch : node.regions()) {
    check(all_compatible(branch->arguments(), node.inputs().subspan(1)), node,
          "has a branch whose arguments are not its captures");
  }
}

void check_loop(const Node& node) {
  check(node.regions().size() == 1 && is_condition(node.input(1)), node, "is malformed");
  const Region& body = node.region();
  check(!body.arguments().empty() &&
            all_compatible(body.arguments().subspan(1), node.inputs().subspan(2)),
        node, "has a body that does not take a counter and its state");
  check(body.fails() || (!body.results().empty() && is_condition(*body.results()[0]) &&
                         all_compatible(body.results().subspan(1), body.arguments().subspan(1))),
        node, "has a body that does not yield a condition and its state");
}

void check_while(const Node& node) {
  check(node.regions().size() == 2, node, "is malformed");
  for (const Region* region : node.regions()) {
    check(all_compatible(region->arguments(), node.inputs()), node,
          "has a region whose arguments are not its operands");
  }
  const auto test = node.region(0).results();
  check(test.size() == 1 && is_condition(*test[0]), node, "has no condition");
  const auto state = node.region(1).results();
  check(state.size() <= node.inputs().size() &&
            all_compatible(state, node.region(1).arguments().first(state.size())),
        node, "has a body that does not yield its state");
}

void check_while_results(const Node& node) {
  const Region& body = node.region(1);
  check(body.fails() || all_compatible(body.results(), node.outputs()), node,
        "has results that are not its state");
}

void check_types(const Node& node) {
  try {
    check(
        std::ranges::equal(infer(node), node.outputs(), compatible, &Inferred::type, &Value::type),
        node, "has results of other types than its operands give");
  } catch (const TypeError&) {
    // What became known after the node was built may show that it fails. That is the model's own
    // fault, which the device reports if the node ever runs.
    check(node.outputs().size() == static_cast<size_t>(info(node.op()).results), node,
          "has the wrong number of results");
  }
}

class Verifier {
 public:
  void verify(const Module& module) {
    const Region& body = module.body();
    if (body.last() == nullptr) throw std::logic_error("invalid IR: the graph is empty");
    check(body.arguments().size() == module.inputs.size() &&
              body.results().size() == module.output_names.size(),
          *body.last(), "ends a graph that does not match the model's inputs and outputs");
    met_.resize(module.value_count());
    verify(body);
    for (const auto& [value, operand_count] : met_) {
      if (value != nullptr) check_uses(*value, operand_count);
    }
  }

 private:
  struct Met {
    const Value* value = nullptr;
    size_t operand_count = 0;
  };

  Met& meet(const Value& value) {
    Met& met = met_.at(value.id());
    met.value = &value;
    return met;
  }

  void verify(const Region& region) {
    for (const Value* argument : region.arguments()) meet(*argument);
    for (const Node* node = region.first(); node != nullptr; node = node->next()) {
      const bool ends = node->op() == Op::yield || node->op() == Op::fail;
      check(ends == (node == region.last()), *node,
            "is out of place: a yield or fail ends a region");
      check(node->parent() == &region && !node->erased(), *node, "is not linked to its region");
      verify(*node);
    }
  }

  void verify(const Node& node) {
    for (const Value* input : node.inputs()) {
      if (input == nullptr) continue;
      check(is_visible(*input, node), node, "has an operand that it cannot see");
      ++meet(*input).operand_count;
    }
    for (const Region* region : node.regions()) {
      check(region->owner() == &node && region->last() != nullptr, node, "has a broken region");
      verify(*region);
    }
    for (const Value* output : node.outputs()) meet(*output);
    verify_signature(node);
    if (node.op() == Op::while_) check_while_results(node);
    check_types(node);
  }

  static void check_uses(const Value& value, size_t operand_count) {
    for (const Use& use : value.uses()) {
      check(use.user->optional_input(use.operand) == &value, *use.user, "is in a stale use list");
      check(value.uses().size() == operand_count, *use.user,
            "reads a value that is also read from outside the graph");
    }
  }

  /// It is indexed by a value's id.
  std::vector<Met> met_;
};

}  // namespace

void verify_signature(const Node& node) {
  const OperatorInfo& row = info(node.op());
  check(row.takes(node.inputs().size()), node, "has the wrong number of operands");
  for (size_t index = 0; index < node.inputs().size(); ++index) {
    check(node.inputs()[index] != nullptr || row.optional_operands.contains(index), node,
          "lacks an operand");
  }
  switch (node.op()) {
    case Op::if_: return check_if(node);
    case Op::loop: return check_loop(node);
    case Op::while_: return check_while(node);
    default: return check(node.regions().empty(), node, "has regions");
  }
}

void verify(const Module& module) { Verifier().verify(module); }

}  // namespace pith

#include "optimizer/passes/close_regions.h"

#include <unordered_map>
#include <unordered_set>

#include "optimizer/ir/builder.h"
#include "optimizer/ir/queries.h"

namespace pith {
namespace {

/// Gives a region an argument for each of `outer`, and has it read those instead. The regions
/// within it are closed already, so only its own nodes can read outer values.
void add_arguments(Region& region, std::span<Value* const> outer) {
  std::unordered_map<const Value*, Value*> arguments;
  for (const Value* value : outer) {
    Value& argument = region.add_argument(value->type);
    argument.name = value->name;
    argument.contents = value->contents;
    arguments.emplace(value, &argument);
  }
  for (Node* node : region.nodes()) {
    for (size_t index = 0; index < node->inputs().size(); ++index) {
      const auto found = arguments.find(node->inputs()[index]);
      if (found != arguments.end()) node->set_input(index, found->second);
    }
  }
}

/// All regions of a node take one list: what any of them captures.
void attach_captures(Node& node) {
  Values operands = node.inputs();
  std::unordered_set<const Value*> seen;
  for (const Region* region : node.regions()) {
    for (Value* value : captures(*region)) {
      if (seen.insert(value).second) operands.push_back(value);
    }
  }
  for (Region* region : node.regions()) {
    add_arguments(*region, std::span(operands).subspan(node.inputs().size()));
  }
  node.set_inputs(operands);
}

/// Builds `counter < limit && keep_going`, leaving out what is absent.
void build_condition(Builder& condition, const Region& body, Value* limit, bool tests_flag) {
  Values state;
  for (const Value* argument : body.arguments()) {
    state.push_back(&condition.region().add_argument(argument->type));
  }
  Value* test = tests_flag ? state.back() : nullptr;
  if (limit != nullptr) {
    Value& below = condition.emit(Op::less, {state.front(), limit});
    test = tests_flag ? &condition.emit(Op::and_, {below, test}) : &below;
  }
  condition.yield({test != nullptr ? *test : condition.scalar(ElementType::boolean, 1)});
}

/// The state of the `while` is the counter, the loop's own, and then the flag if it is ever false.
Node& loop_to_while(Node& loop) {
  Builder outer(loop);
  Region& body = loop.region();
  Value& flag = loop.input(1);
  const bool tests_flag = !is_splat(flag, 1) || (!body.fails() && !is_splat(*body.results()[0], 1));

  Values operands = loop.inputs().subspan(1);
  operands.front() = &outer.integer(0);
  if (tests_flag) {
    operands.push_back(&outer.reshape(flag, {}));
    body.add_argument(operands.back()->type);
  }
  if (!body.fails()) {
    Builder end(*body.last());
    Values results = body.results();
    if (tests_flag) results.push_back(&end.reshape(*results.front(), {}));
    results.front() = &end.emit(Op::add, {body.argument(0), end.integer(1)});
    body.last()->set_inputs(results);
  }
  Builder condition = outer.nested();
  // Exporters spell "no limit" as the largest one.
  Value* limit = loop.optional_input(0);
  if (constant_integers(limit) == std::vector<int64_t>{INT64_MAX}) limit = nullptr;
  build_condition(condition, body, limit, tests_flag);

  Node& node = loop.module().make_node(Op::while_, operands);
  node.add_region(condition.region());
  node.add_region(*loop.release_regions().front());
  outer.insert(node);
  node.add_output(operands.front()->type);
  for (Value* result : loop.outputs()) {
    Value& replacement = node.add_output(result->type);
    replacement.name = result->name;
    result->replace_uses_with(replacement);
  }
  if (tests_flag) node.add_output(operands.back()->type);
  loop.erase();
  return node;
}

void close(const Region& region) {
  for (Node* node : region.nodes()) {
    if (node->regions().empty()) continue;
    for (const Region* nested : node->regions()) close(*nested);
    attach_captures(node->op() == Op::loop ? loop_to_while(*node) : *node);
  }
}

}  // namespace

void close_regions(Module& module) { close(module.body()); }

}  // namespace pith

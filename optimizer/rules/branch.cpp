// Branches that are decided, that need not be branches, or that yield too much.
#include <algorithm>
#include <map>

#include "optimizer/rewrite/rewriter.h"
#include "optimizer/rules/families.h"
#include "optimizer/rules/speculation.h"

namespace pith {
namespace {

/// Returns the sides that yield something.
std::vector<Region*> live_sides(const Node& branch) {
  std::vector<Region*> sides(branch.regions().begin(), branch.regions().end());
  std::erase_if(sides, [](const Region* side) { return side->fails(); });
  return sides;
}

bool has_failing_side(const Node& branch) {
  return std::ranges::any_of(branch.regions(), &Region::fails);
}

/// Adds a result to a branch, which `make` builds at the end of each side.
Value& add_result(Node& branch, const Type& type, FunctionRef<Value&(Builder& end)> make) {
  for (const Region* side : live_sides(branch)) {
    Builder end(*side->last());
    Values results = side->results();
    results.push_back(&make(end));
    side->last()->set_inputs(results);
  }
  return branch.add_output(type);
}

/// Returns what a side yields for a result of its branch.
Value& yielded(const Region& side, const Value& result) { return *side.results()[result.index()]; }

/// Returns a node's condition, if it is a constant or has led to where the node is.
std::optional<bool> known_condition(const Node& node) {
  const Value& condition = node.input(0);
  if (const std::optional<Constant> splat = splat_of(condition)) {
    const bool is_one = condition.type.ranked() && condition.type.count() == 1;
    if (is_one || node.op() == Op::select) return splat->integer(0) != 0;
  }
  for (const Region* side = node.parent(); side->owner() != nullptr; side = side->outer()) {
    const Node& owner = *side->owner();
    if (owner.op() == Op::if_ && &owner.input(0) == &condition) return side == &owner.region(0);
  }
  return std::nullopt;
}

// if(true) {a} {b} -> a, and select(true, a, b) -> a
bool if_const_cond(Node& node, Rewriter& rewriter) {
  const std::optional<bool> truth = known_condition(node);
  if (!truth) return false;
  if (node.op() == Op::select) {
    Value& chosen = rewriter.broadcast_against(node.input(*truth ? 1 : 2), node.input(0));
    rewriter.replace(node, rewriter.broadcast_against(chosen, node.input(*truth ? 2 : 1)));
    return true;
  }
  Region& taken = node.region(*truth ? 0 : 1);
  if (taken.fails() || !std::ranges::equal(node.outputs(), taken.results(), compatible,
                                           &Value::type, &Value::type)) {
    return false;
  }
  rewriter.replace(node, rewriter.inline_region(taken));
  return true;
}

// if(not(c)) {a} {b} -> if(c) {b} {a}, and if(reshape(c)) -> if(c)
bool if_plain_condition(Node& branch, Rewriter& /*rewriter*/) {
  const Node* test = branch.input(0).producer();
  if (test == nullptr || !(test->op() == Op::not_ || test->has(trait::view)) ||
      test->input(0).element() != ElementType::boolean) {
    return false;
  }
  if (test->op() == Op::not_) {
    const std::vector<Region*> sides = branch.release_regions();
    branch.add_region(*sides[1]);
    branch.add_region(*sides[0]);
  }
  branch.set_input(0, &test->input(0));
  return true;
}

// A result of a branch that nobody reads -> nothing
bool if_prune_outputs(Node& branch, Rewriter& /*rewriter*/) {
  std::vector<bool> unread;
  for (const Value* result : branch.outputs()) unread.push_back(result->uses().empty());
  if (std::ranges::count(unread, true) == 0) return false;
  for (const Region* side : live_sides(branch)) {
    Values kept;
    for (const Value* result : branch.outputs()) {
      if (!unread[result->index()]) kept.push_back(&yielded(*side, *result));
    }
    side->last()->set_inputs(kept);
  }
  branch.drop_outputs(unread);
  return true;
}

/// Returns the result of `if(condition) {yield a} {yield b}`, where that takes no choosing.
Value* without_choice(Value& condition, Value& a, Value& b, Builder& builder) {
  if (&a == &b) return &a;
  const auto is_flag = [](const Value& value) {
    return value.constant() != nullptr && value.element() == ElementType::boolean &&
           value.constant()->count() == 1;
  };
  if (!is_flag(a) || !is_flag(b) || a.type != b.type) return nullptr;
  Value& shaped = builder.reshape(condition, std::vector<int64_t>(a.type.rank(), 1));
  return is_splat(a, 1) ? &shaped : &builder.emit(Op::not_, {shaped});
}

// if(c) {x, true} {x, false} -> x, c; and two results that are always alike -> one
bool if_same_result(Node& branch, Rewriter& rewriter) {
  if (has_failing_side(branch)) return false;
  std::map<std::pair<const Value*, const Value*>, Value*> earlier;
  bool changed = false;
  for (Value* result : branch.outputs()) {
    if (result->uses().empty()) continue;
    Value& a = yielded(branch.region(0), *result);
    Value& b = yielded(branch.region(1), *result);
    Value* plain = without_choice(branch.input(0), a, b, rewriter);
    if (plain == nullptr) plain = earlier.emplace(std::pair(&a, &b), result).first->second;
    if (plain == result) continue;
    rewriter.replace(*result, *plain);
    changed = true;
  }
  return changed;
}

/// Moves a reader of a branch's result into both sides, if one of them yields what `maker` makes.
bool sink_into_sides(Node& reader, Op maker, Rewriter& rewriter) {
  const Value& result = reader.input(0);
  Node* branch = result.producer(Op::if_);
  if (branch == nullptr || branch->parent() != reader.parent()) return false;
  const std::vector<Region*> sides = live_sides(*branch);
  const auto is_made = [&](const Region* side) {
    return yielded(*side, result).producer(maker) != nullptr;
  };
  if (std::ranges::none_of(sides, is_made)) return false;
  Value& sunk = add_result(*branch, reader.output().type, [&](Builder& end) -> Value& {
    return end.emit(reader.op(), {yielded(end.region(), result), reader.optional_input(1)});
  });
  rewriter.replace(reader, sunk);
  return true;
}

// sequence_at(if(c) {s} {t}, 1) -> if(c) {sequence_at(s, 1)} {sequence_at(t, 1)}
bool if_sink_index(Node& reader, Rewriter& rewriter) {
  if (reader.op() == Op::sequence_at && reader.input(1).constant() == nullptr) return false;
  return sink_into_sides(reader, Op::sequence, rewriter);
}

// optional_has(if(c) {o} {p}) -> if(c) {optional_has(o)} {optional_has(p)}
// That leaves a get-or-default branching on `c` itself, so `merge-ifs` brings the rest along.
bool if_sink_optional(Node& reader, Rewriter& rewriter) {
  return sink_into_sides(reader, Op::optional, rewriter);
}

/// Returns the nearest earlier branch on the same condition, if this one reads nothing made since.
Node* branch_to_join(const Node& second) {
  constexpr int farthest = 32;
  Node* first = second.previous();
  for (int distance = 0; first != nullptr; first = first->previous()) {
    if (first->op() == Op::if_ && &first->input(0) == &second.input(0)) break;
    if (++distance == farthest) return nullptr;
  }
  if (first == nullptr) return nullptr;
  const auto came_since = [&](const Value* value) {
    return value->producer() != first && !is_visible(*value, *first);
  };
  for (const Region* side : second.regions()) {
    if (std::ranges::any_of(captures(*side), came_since)) return nullptr;
  }
  return first;
}

// x = if(c) {a} {b}; if(c) {f(x)} {g(x)} -> if(c) {f(a)} {g(b)}
bool merge_ifs(Node& second, Rewriter& rewriter) {
  Node* first = branch_to_join(second);
  if (first == nullptr || has_failing_side(*first) || has_failing_side(second) ||
      !is_pure(second)) {
    return false;
  }
  for (const size_t index : {0, 1}) {
    Region& side = first->region(index);
    const Region& later = second.region(index);
    walk(later, [&](Node& node) {
      for (size_t operand = 0; operand < node.inputs().size(); ++operand) {
        const Value* value = node.inputs()[operand];
        if (value != nullptr && value->producer() == first) {
          node.set_input(operand, &yielded(side, *value));
        }
      }
    });
    for (Node* node : later.nodes()) {
      if (node != later.last()) node->move_to(side, side.last());
    }
    Values results = side.results();
    results.insert(results.end(), later.results().begin(), later.results().end());
    side.last()->set_inputs(results);
  }
  Values joined;
  for (const Value* result : second.outputs()) joined.push_back(&first->add_output(result->type));
  rewriter.replace(second, joined);
  return true;
}

/// Whether running a side when it is not taken does no harm, and costs less than a branch does.
bool is_worth_speculating(const Region& side) {
  constexpr size_t most_nodes = 4;
  constexpr int64_t most_elements = 256;
  const auto is_small = [](const Value* value) {
    return value == nullptr ||
           (value->type.fixed_shape() && value->type.count().value() <= most_elements);
  };
  size_t count = 0;
  for (const Node* node = side.first(); node != side.last(); node = node->next()) {
    if (++count > most_nodes || !std::ranges::all_of(node->inputs(), is_small) ||
        !std::ranges::all_of(node->outputs(), is_small) || !cannot_fail(*node)) {
      return false;
    }
  }
  return !side.fails() && side.results().size() <= most_nodes &&
         std::ranges::all_of(side.results(), is_small);
}

// if(c) {a} {b} -> select(c, a, b), where both sides are small and cannot fail
bool if_to_select(Node& branch, Rewriter& rewriter) {
  const auto is_worth = [](const Region* side) { return is_worth_speculating(*side); };
  if (!std::ranges::all_of(branch.regions(), is_worth) ||
      !std::ranges::equal(branch.region(0).results(), branch.region(1).results(), {}, &Value::type,
                          &Value::type)) {
    return false;
  }
  Value& condition = rewriter.reshape(branch.input(0), {});
  const Values taken = rewriter.inline_region(branch.region(0));
  const Values otherwise = rewriter.inline_region(branch.region(1));
  Values chosen;
  for (size_t index = 0; index < taken.size(); ++index) {
    chosen.push_back(&rewriter.emit(Op::select, {condition, taken[index], otherwise[index]}));
  }
  rewriter.replace(branch, chosen);
  return true;
}

}  // namespace

std::vector<Rule> branch_rules() {
  return {
      rule("if-const-cond", "if(true) {a} {b}, or select(true, a, b) -> a", {Op::if_, Op::select},
           if_const_cond),
      rule("if-plain-condition", "if(not(c)) {a} {b} -> if(c) {b} {a}", {Op::if_},
           if_plain_condition),
      rule("if-prune-outputs", "a result of a branch that nobody reads -> nothing", {Op::if_},
           if_prune_outputs),
      rule("if-same-result", "if(c) {x, true} {x, false} -> x, c", {Op::if_}, if_same_result),
      rule("merge-ifs", "x = if(c) {a} {b}; if(c) {f(x)} {g(x)} -> if(c) {f(a)} {g(b)}", {Op::if_},
           merge_ifs),
      rule("if-sink-index",
           "sequence_at or sequence_length of a branch's result -> within both sides",
           {Op::sequence_at, Op::sequence_length}, if_sink_index),
      rule("if-sink-optional",
           "optional_has or optional_get of a branch's result -> within both sides",
           {Op::optional_has, Op::optional_get}, if_sink_optional),
      rule("if-to-select", "if(c) {a} {b} -> select(c, a, b), where both are small and cannot fail",
           {Op::if_}, if_to_select, Phase::finish),
  };
}

}  // namespace pith

// Loops that run a known number of times, carry more than they need, or repeat work.
#include <algorithm>
#include <unordered_set>

#include "optimizer/rewrite/rewriter.h"
#include "optimizer/rules/families.h"
#include "optimizer/rules/speculation.h"

namespace pith {
namespace {

/// A loop's parts. State number `i` is also the node's result number `i`.
struct Loop {
  explicit Loop(const Node& node) : node(node), body(node.region()) {}

  size_t state_count() const { return node.outputs().size(); }
  Values initial_state() const { return node.inputs().subspan(2); }
  Value& initial(size_t state) const { return node.input(state + 2); }
  Value& current(size_t state) const { return body.argument(state + 1); }
  /// The body must not fail.
  Value& next(size_t state) const { return *body.results()[state + 1]; }

  /// Returns nothing unless it is a constant. An absent limit counts as the largest one.
  std::optional<int64_t> trip_limit() const {
    if (node.optional_input(0) == nullptr) return INT64_MAX;
    const auto limit = constant_integers(&node.input(0));
    return limit && limit->size() == 1 ? std::optional(limit->front()) : std::nullopt;
  }
  bool never_runs() const { return is_splat(node.input(1), 0) || trip_limit().value_or(1) <= 0; }
  bool surely_runs() const { return is_splat(node.input(1), 1) && trip_limit().value_or(0) > 0; }

  const Node& node;
  Region& body;
};

// A loop that never runs -> its initial state, and one that runs once -> its body
bool loop_const_trips(Node& node, Rewriter& rewriter) {
  const Loop loop(node);
  if (loop.never_runs()) {
    rewriter.replace(node, loop.initial_state());
    return true;
  }
  if (!loop.surely_runs() || loop.trip_limit() != 1 || loop.body.fails()) return false;
  Values arguments = loop.initial_state();
  arguments.insert(arguments.begin(), &rewriter.integer(0));
  const Values results = rewriter.inline_region(loop.body, arguments);
  rewriter.replace(node, std::span(results).subspan(1));
  return true;
}

// State that no iteration changes -> its initial value
bool loop_invariant_state(Node& node, Rewriter& rewriter) {
  const Loop loop(node);
  bool changed = false;
  for (size_t state = 0; state < loop.state_count() && !loop.body.fails(); ++state) {
    Value& initial = loop.initial(state);
    if (&loop.next(state) != &loop.current(state) && &loop.next(state) != &initial) continue;
    for (Value* copy : {&loop.current(state), &node.output(state)}) {
      changed |= !copy->uses().empty();
      rewriter.replace(*copy, initial);
    }
  }
  return changed;
}

/// What a body must compute: its condition, its impure nodes, the state that is read after the
/// loop, and all that those depend on, through any number of iterations.
class Liveness {
 public:
  explicit Liveness(const Loop& loop) : loop_(loop), state_(loop.state_count()) {
    pending_.push_back(loop.body.results()[0]);
    for (const Value* result : loop.node.outputs()) {
      if (!result->uses().empty()) need_state(result->index());
    }
    for (const Node* node = loop.body.first(); node != loop.body.last(); node = node->next()) {
      if (!is_pure(*node)) need(*node);
    }
    while (!pending_.empty()) {
      const Value* value = pending_.back();
      pending_.pop_back();
      if (value == nullptr || value->region() != &loop.body) continue;
      if (value->producer() != nullptr) {
        need(*value->producer());
      } else if (value->index() > 0) {
        need_state(value->index() - 1);
      }
    }
  }

  bool needs(const Node& node) const { return nodes_.contains(&node); }
  bool needs_state(size_t state) const { return state_[state]; }

 private:
  void need(const Node& node) {
    if (!nodes_.insert(&node).second) return;
    pending_.insert(pending_.end(), node.inputs().begin(), node.inputs().end());
    for (const Region* region : node.regions()) {
      std::ranges::copy(captures(*region), std::back_inserter(pending_));
    }
  }

  void need_state(size_t state) {
    if (!state_[state]) pending_.push_back(&loop_.next(state));
    state_[state] = true;
  }

  const Loop& loop_;
  std::vector<bool> state_;
  std::unordered_set<const Node*> nodes_;
  Values pending_;
};

// State that feeds only itself, or other such state -> nothing
bool loop_prune_state(Node& node, Rewriter& /*rewriter*/) {
  const Loop loop(node);
  const auto is_read = [](const Value* result) { return !result->uses().empty(); };
  if (loop.body.fails() || std::ranges::all_of(node.outputs(), is_read)) return false;
  const Liveness live(loop);
  Values operands = node.inputs().first(2);
  Values results = loop.body.results().first(1);
  std::vector<bool> dead;
  for (size_t state = 0; state < loop.state_count(); ++state) {
    dead.push_back(!live.needs_state(state));
    if (dead.back()) continue;
    operands.push_back(&loop.initial(state));
    results.push_back(&loop.next(state));
  }
  if (operands.size() == node.inputs().size()) return false;

  node.set_inputs(operands);
  node.drop_outputs(dead);
  loop.body.last()->set_inputs(results);
  const std::vector<Node*> nodes = loop.body.nodes();
  for (auto inner = nodes.rbegin() + 1; inner != nodes.rend(); ++inner) {
    if (!live.needs(**inner)) (*inner)->erase();
  }
  dead.insert(dead.begin(), false);
  loop.body.drop_arguments(dead);
  return true;
}

// loop {f(x)} -> f(x); loop {}, for an x from outside, where that cannot add a failure
bool loop_hoist(Node& node, Rewriter& /*rewriter*/) {
  Node* owner = node.parent()->owner();
  if (owner == nullptr || owner->op() != Op::loop) return false;
  const Loop loop(*owner);
  const auto varies = [&](const Value* value) {
    return value != nullptr && value->region() == &loop.body;
  };
  if (node.has(trait::impure) || std::ranges::any_of(node.inputs(), varies)) return false;
  for (const Region* region : node.regions()) {
    if (std::ranges::any_of(captures(*region), varies)) return false;
  }
  if (!(loop.surely_runs() ? is_pure(node) : cannot_fail(node))) return false;
  node.move_to(*owner->parent(), owner);
  return true;
}

}  // namespace

std::vector<Rule> loop_rules() {
  return {
      rule("loop-const-trips",
           "a loop that never runs -> its initial state; one that runs once -> its body",
           {Op::loop}, loop_const_trips),
      rule("loop-invariant-state", "state that no iteration changes -> its initial value",
           {Op::loop}, loop_invariant_state),
      rule("loop-prune-state", "state that feeds only itself -> nothing", {Op::loop},
           loop_prune_state),
      rule("loop-hoist",
           "work that no iteration changes -> before the loop, unless it may fail there",
           Roots::all(), loop_hoist),
  };
}

}  // namespace pith

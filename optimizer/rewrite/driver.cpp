#include "optimizer/rewrite/driver.h"

#include <algorithm>
#include <ranges>
#include <stdexcept>
#include <utility>

#include "optimizer/ir/inference.h"
#include "optimizer/ir/verifier.h"
#include "optimizer/rewrite/rewriter.h"

namespace pith {
namespace {

// Every rule lowers some cost, so these are only a backstop against two that undo each other.
constexpr int most_rounds = 40;
constexpr int64_t most_rewrites_per_node = 64;
/// Beside these there is one for each node, since a rewrite may travel through the whole graph.
constexpr int64_t most_generations = 1024;

}  // namespace

Driver::Driver(Module& module, const OptimizeOptions& options)
    : module_(module), options_(options), allowed_(tier_of(options.math)) {
  module_.observer = this;
}

Driver::~Driver() { module_.observer = nullptr; }

Driver::NodeState& Driver::state_of(const Node& node) {
  if (node.id() >= states_.size()) states_.resize(module_.node_count());
  return states_[node.id()];
}

void Driver::enqueue(Node& node) {
  if (!std::exchange(state_of(node).queued, true)) worklist_.push_back(&node);
}

void Driver::touched(Node& node) {
  state_of(node).typed = false;
  enqueue(node);
  // A branch's results are those of its `if`.
  if (node.op() == Op::yield && node.parent() != nullptr && node.parent()->owner() != nullptr) {
    touched(*node.parent()->owner());
  }
}

void Driver::retype(Node& node) {
  const SizeAlgebra::Mark mark = module_.sizes().mark();
  state_of(node) = {.typed = true, .generation = state_of(node).generation};
  try {
    const std::vector<Inferred> results = infer(node);
    for (Value* output : node.outputs()) {
      if (!compatible(output->type, results[output->index()].type)) state_of(node).ill_typed = true;
      if (!refine(*output, results[output->index()], mark)) continue;
      for (const Use& use : output->uses()) touched(*use.user);
    }
  } catch (const TypeError&) {
    state_of(node).ill_typed = true;
  }
}

void Driver::count(const Rule& rule, int64_t hits) {
  if (hits == 0) return;
  hits_[rule.name] += hits;
  total_ += hits;
  if (!options_.verify_each_rewrite) return;
  try {
    verify(module_);
  } catch (const std::logic_error& error) {
    throw std::logic_error("after " + std::string(rule.name) + ": " + error.what());
  }
}

bool Driver::try_rule(const Rule& rule, Node& node) {
  const size_t first_new = module_.node_count();
  Rewriter rewriter(node, allowed_);
  bool changed = false;
  try {
    changed = rule.apply(node, rewriter);
  } catch (const TypeError&) {
    // The new form shows a failure that the old one hid. The old one stays, and may never run.
    changed = false;
  }
  rewriter.finish();
  if (changed) {
    const int64_t generation = state_of(node).generation + 1;
    states_.resize(module_.node_count());
    for (NodeState& state : std::span(states_).subspan(first_new)) state.generation = generation;
  }
  count(rule, changed ? 1 : 0);
  return changed;
}

void Driver::try_pass(const Rule& rule) {
  int64_t& last_run = total_at_last_run_.try_emplace(&rule, -1).first->second;
  if (std::exchange(last_run, total_) != total_) count(rule, rule.pass(module_, allowed_));
}

void Driver::sweep() {
  for (const Node* node : std::exchange(worklist_, {})) state_of(*node).queued = false;
  walk(module_.body(), [&](Node& node) { enqueue(node); });
  std::ranges::reverse(worklist_);
  const int64_t most = total_ + most_rewrites_per_node * std::ssize(worklist_);
  while (!worklist_.empty() && may_rewrite() && total_ < most) {
    Node& node = *worklist_.back();
    worklist_.pop_back();
    state_of(node).queued = false;
    if (node.erased()) continue;
    if (!state_of(node).typed) retype(node);
    if (state_of(node).ill_typed && !is_dead(node)) continue;
    if (state_of(node).generation >= last_generation_) {
      has_given_up_ = true;
      continue;
    }
    for (const Rule* rule : rules_by_root_[static_cast<size_t>(node.op())]) {
      if (try_rule(*rule, node)) break;
    }
  }
}

bool Driver::run(std::span<const Rule* const> rules) {
  rules_by_root_.assign(operator_count, {});
  for (const Rule* rule : rules) {
    for (const Op root : rule->roots.ops) rules_by_root_[static_cast<size_t>(root)].push_back(rule);
  }
  for (NodeState& state : states_) state.generation = 0;
  last_generation_ = most_generations;
  walk(module_.body(), [&](Node&) { ++last_generation_; });
  has_given_up_ = false;
  for (int round = 0; round < most_rounds; ++round) {
    const int64_t before = total_;
    sweep();
    if (total_ != before) continue;
    for (const Rule* rule : rules) {
      if (rule->pass != nullptr && may_rewrite()) try_pass(*rule);
    }
    if (total_ == before && !has_given_up_) return true;
    if (total_ == before) break;
  }
  if (options_.verify_each_rewrite) throw std::logic_error("the rules do not come to rest");
  return false;
}

void add_hits(RuleHits& total, const RuleHits& more) {
  for (const auto& [rule, hits] : more) total[rule] += hits;
}

}  // namespace pith

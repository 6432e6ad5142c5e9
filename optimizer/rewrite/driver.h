// Applies rules to a module until none of them fires.
#pragma once

#include <span>
#include <vector>

#include "optimizer/rewrite/options.h"

namespace pith {

/// One worklist: a node is typed anew if its operands have changed, then offered to its operator's
/// rules in order. Whatever a rewrite touches goes on top of the list, so a sweep is linear in the
/// graph. Patterns reach further than their neighbours, so sweeps repeat until one finds nothing.
class Driver final : Module::Observer {
 public:
  Driver(Module& module, const OptimizeOptions& options);
  Driver(const Driver&) = delete;
  ~Driver();

  /// Returns whether the rules came to rest. If not, the module is valid, but not in its last form.
  bool run(std::span<const Rule* const> rules);
  const RuleHits& hits() const { return hits_; }

 private:
  struct NodeState {
    bool queued = false;
    bool typed = false;
    /// It would surely fail, so it is left as it is for the device to report, should it ever run.
    bool ill_typed = false;
    /// How many rewrites of this run have led to it, each of the result of the one before.
    int64_t generation = 0;
  };

  void touched(Node& node) override;
  NodeState& state_of(const Node& node);
  void enqueue(Node& node);
  void sweep();
  void retype(Node& node);
  bool try_rule(const Rule& rule, Node& node);
  /// Runs a pass, unless it has already seen the graph as it is.
  void try_pass(const Rule& rule);
  void count(const Rule& rule, int64_t hits);
  bool may_rewrite() const { return total_ < options_.rewrite_limit.value_or(INT64_MAX); }

  Module& module_;
  const OptimizeOptions& options_;
  Tier allowed_;
  std::vector<std::vector<const Rule*>> rules_by_root_;
  std::vector<Node*> worklist_;
  std::vector<NodeState> states_;
  RuleHits hits_;
  int64_t total_ = 0;
  /// A node of this generation is left as it is.
  int64_t last_generation_ = 0;
  bool has_given_up_ = false;
  std::map<const Rule*, int64_t> total_at_last_run_;
};

void add_hits(RuleHits& total, const RuleHits& more);

}  // namespace pith

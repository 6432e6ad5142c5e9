// LiteRT's operators need known ranks. Exporters leave branches that give a value one rank or
// another, as for PyTorch's squeeze. Whatever follows such a branch is built anew within each side,
// where the rank is known. Often one side then proves unable to run.
#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "converter/litert/rules/families.h"

namespace pith::litert {
namespace {

/// Each split may double the graph.
constexpr size_t most_nodes = 500'000;

/// Builds nodes again on other operands, which infers and folds them anew.
class Replay {
 public:
  void pair(std::span<Value* const> old, std::span<Value* const> fresh) {
    for (size_t index = 0; index < old.size(); ++index) copies_[old[index]] = fresh[index];
  }

  /// Replays a region from `first` on. Returns what it yields, or throws a `TypeError`.
  Values run(Builder& builder, const Node& first) {
    const Node* node = &first;
    for (; node->op() != Op::yield; node = node->next()) {
      builder.origins = node->origins;
      const Values results = copy(builder, *node);
      for (Value* result : results) {
        if (result->name.empty()) result->name = node->output().name;
      }
      pair(node->outputs(), results);
    }
    return operands(*node);
  }

  /// Emits a branch on `condition` whose sides yield what `fill` returns for 0 and for 1.
  static Values branch(Builder& builder, Value& condition,
                       FunctionRef<Values(Builder&, size_t)> fill) {
    std::array sides = {builder.nested(), builder.nested()};
    for (size_t side = 0; side < 2; ++side) {
      try {
        sides[side].yield(fill(sides[side], side));
      } catch (const TypeError& error) {
        if (side == 1 && sides[0].region().fails()) {
          sides[1].region().clear();
          throw;
        }
        sides[side].fail(error.what());
      }
    }
    return builder.emit_if(condition, sides[0].region(), sides[1].region());
  }

 private:
  Values operands(const Node& node) const {
    Values values = node.inputs();
    for (Value*& value : values) value = copies_.contains(value) ? copies_.at(value) : value;
    return values;
  }

  Values copy(Builder& builder, const Node& node) {
    const Values inputs = operands(node);
    if (node.op() == Op::fail) throw TypeError("{}", node.attributes().text("message"));
    if (node.op() == Op::if_) {
      const auto side = [&](Builder& within, size_t index) {
        return run(within, *node.region(index).first());
      };
      const Constant* known = inputs[0]->constant();
      return known != nullptr ? side(builder, known->integer(0) != 0 ? 0 : 1)
                              : branch(builder, *inputs[0], side);
    }
    if (node.op() != Op::loop) return builder.emit_all(node.op(), inputs, node.attributes());
    const auto iterate = [&](Builder& body, Value& number, Values arguments) {
      arguments.insert(arguments.begin(), &number);
      pair(node.region().arguments(), arguments);
      const Values results = run(body, *node.region().first());
      return Builder::Iteration{results[0], std::span(results).subspan(1)};
    };
    return builder.emit_loop(inputs[0], *inputs[1], std::span(inputs).subspan(2), iterate);
  }

  std::unordered_map<const Value*, Value*> copies_;
};

/// Whether an operator reads a result that has a known rank on each side, but not the same.
bool hides_a_rank(const Node& branch) {
  if (branch.op() != Op::if_ || branch.region(0).fails() || branch.region(1).fails()) return false;
  return std::ranges::any_of(branch.outputs(), [&](const Value* result) {
    const auto is_ranked = [&](const Region* side) {
      return side->results()[result->index()]->type.ranked();
    };
    const auto computes = [&](const Use& use) { return use.user != branch.parent()->last(); };
    return result->type.is_tensor() && !result->type.ranked() &&
           std::ranges::all_of(branch.regions(), is_ranked) &&
           std::ranges::any_of(result->uses(), computes);
  });
}

// y = if(c) {a} {b}; f(y) -> if(c) {f(a)} {f(b)}, where a and b differ in rank
bool split_by_rank(Node& branch, Rewriter& rewriter) {
  if (!hides_a_rank(branch) || branch.module().node_count() > most_nodes) return false;
  bool has_custom = false;
  walk(*branch.parent(), [&](const Node& node) { has_custom |= node.op() == Op::custom; });
  if (has_custom) return false;
  const Values results =
      Replay::branch(rewriter, branch.input(0), [&](Builder& within, size_t side) {
        Replay replay;
        replay.pair(branch.outputs(), replay.run(within, *branch.region(side).first()));
        return replay.run(within, *branch.next());
      });
  Node& end = *branch.parent()->last();
  end.set_inputs(results);
  while (!branch.erased()) end.previous()->erase();
  return true;
}

}  // namespace

std::vector<Rule> rank_rules() {
  return {rule("split-by-rank",
               "f(if(c) {a} {b}) -> if(c) {f(a)} {f(b)}, where a and b differ in rank", {Op::if_},
               split_by_rank)};
}

}  // namespace pith::litert

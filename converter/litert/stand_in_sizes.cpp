// All open sizes start at 1. The demands are then taken in the graph's order, and one that is not
// met moves some axes to the least size that meets it along with all those before it.
#include "converter/litert/stand_in_sizes.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "optimizer/ir/inference.h"
#include "optimizer/ir/size_program.h"
#include "optimizer/ir/size_substitution.h"
#include "runtime_stub/model/size_set.h"

namespace pith::litert {
namespace {

/// Sizes up to this one are tried in turn. Larger ones are solved for.
constexpr int64_t largest_tried = 1024;
constexpr int64_t largest_stand_in = 1 << 20;
/// A graph with so many demands that cannot be met is past helping.
constexpr int most_failures = 16;

/// An open axis of an input.
struct Unknown {
  Size symbol;
  bool is_first_axis;
  int64_t size = 1;
};

/// Positions in the list of unknowns.
using Group = std::set<size_t>;

bool holds(const Alternatives& ways, SizeGuesses& sizes) {
  return std::ranges::any_of(ways, [&](Size way) { return guess_size(way, sizes, 0) == 1; });
}

class Solver {
 public:
  explicit Solver(const Module& module) {
    for (const Value* input : module.body().arguments()) {
      for (size_t axis = 0; input->type.ranked() && axis < input->type.rank(); ++axis) {
        const Size size = (*input->type.shape)[axis];
        if (!size.is_constant() && places_.emplace(size.expression(), unknowns_.size()).second) {
          unknowns_.push_back({size, axis == 0});
          sizes_[size.expression()] = 1;
        }
      }
    }
  }

  /// Passes over what depends on data, and what cannot be met along with the earlier demands.
  void require(const Alternatives& ways) {
    std::vector<SizeKey> key;
    for (const Size way : ways) key.push_back(way.expression());
    if (failures_ == most_failures || !seen_.insert(key).second) return;
    Group reads;
    const auto program = compile_sizes(ways, [&](Size size) -> std::optional<OperandAxis> {
      const auto place = places_.find(size.expression());
      if (place == places_.end()) return std::nullopt;
      reads.insert(place->second);
      return OperandAxis{place->second, 0};
    });
    if (!program) return;
    met_.push_back(ways);
    if (holds(ways, sizes_)) return;
    const std::vector<Group> groups = groups_for(reads);
    const auto by_trial = [&](const Group& group) { return move_by_trial(group); };
    const auto by_solving = [&](const Group& group) { return move_by_solving(group, *program); };
    if (std::ranges::any_of(groups, by_trial) || std::ranges::any_of(groups, by_solving)) return;
    met_.pop_back();
    ++failures_;
  }

  const SizeGuesses& sizes() const { return sizes_; }

 private:
  Group all_that(FunctionRef<bool(const Unknown&)> belongs) const {
    Group group;
    for (size_t place = 0; place < unknowns_.size(); ++place) {
      if (belongs(unknowns_[place])) group.insert(place);
    }
    return group;
  }

  /// Returns the axes that might move together, the likeliest first. A picture's sides grow before
  /// its batch does, and an axis leaves its namesakes only if it must.
  std::vector<Group> groups_for(const Group& reads) const {
    std::vector<Group> named(1);
    std::vector<Group> others;
    for (const size_t place : reads) {
      const Unknown& own = unknowns_[place];
      const Group namesakes = all_that([&](const Unknown& other) {
        return &other == &own ||
               (!name_of(own.symbol).empty() && name_of(other.symbol) == name_of(own.symbol));
      });
      if (!own.is_first_axis) named.front().insert(namesakes.begin(), namesakes.end());
      named.insert(own.is_first_axis ? named.end() : named.begin() + 1, namesakes);
      others.insert(others.begin(), {place});
      others.push_back(all_that([&](const Unknown& other) { return other.size == own.size; }));
    }
    named.insert(named.end(), others.begin(), others.end());
    std::vector<Group> distinct;
    for (const Group& group : named) {
      if (!group.empty() && std::ranges::count(distinct, group) == 0) distinct.push_back(group);
    }
    return distinct;
  }

  /// Gives a group this size, if every demand then holds.
  bool move_to(const Group& group, int64_t size) {
    SizeGuesses trial;
    for (size_t place = 0; place < unknowns_.size(); ++place) {
      const Unknown& unknown = unknowns_[place];
      trial[unknown.symbol.expression()] = group.contains(place) ? size : unknown.size;
    }
    const auto is_met = [&](const Alternatives& ways) { return holds(ways, trial); };
    if (!std::ranges::all_of(std::views::reverse(met_), is_met)) return false;
    for (const size_t place : group) unknowns_[place].size = size;
    sizes_ = std::move(trial);
    return true;
  }

  bool move_by_trial(const Group& group) {
    return std::ranges::any_of(std::views::iota(int64_t{1}, largest_tried + 1),
                               [&](int64_t size) { return move_to(group, size); });
  }

  /// Tries the least large size that meets the newest demand, whose operands are the unknowns.
  bool move_by_solving(const Group& group, std::span<const int64_t> program) {
    const auto given = [&](size_t place, size_t) {
      return group.contains(place) ? std::nullopt : std::optional(unknowns_[place].size);
    };
    runtime::SizeSet sizes(largest_tried, largest_stand_in);
    const auto least = sizes.restrict_to(program, given) ? sizes.at_least(1) : std::nullopt;
    return least && move_to(group, *least);
  }

  std::vector<Unknown> unknowns_;
  std::map<SizeKey, size_t> places_;
  /// The unknowns' sizes, and all that has been worked out from them.
  SizeGuesses sizes_;
  std::vector<Alternatives> met_;
  std::set<std::vector<SizeKey>> seen_;
  int failures_ = 0;
};

/// Visits the nodes of a region and of its loops. A branch may suit only the sizes that take it.
void visit_unconditional(const Region& region, FunctionRef<void(const Node&)> visit) {
  for (const Node* node : region.nodes()) {
    visit(*node);
    if (node->op() == Op::loop) visit_unconditional(node->region(), visit);
  }
}

}  // namespace

SizeGuesses stand_in_sizes(const Module& module) {
  Solver solver(module);
  const auto require_elements = [&](const Node& node) {
    for (const Value* result : node.outputs()) {
      for (const Size size : result->type.shape.value_or(std::vector<Size>())) {
        if (!size.is_constant()) solver.require({less(0, size).truth()});
      }
    }
  };
  visit_unconditional(module.body(), [&](const Node& node) {
    for (const Alternatives& ways : open_requirements(node)) solver.require(ways);
    // LiteRT's windows need something to slide over.
    if (node.op() == Op::conv || node.op() == Op::max_pool || node.op() == Op::average_pool) {
      require_elements(node);
    }
  });
  visit_unconditional(module.body(), require_elements);
  return solver.sizes();
}

}  // namespace pith::litert

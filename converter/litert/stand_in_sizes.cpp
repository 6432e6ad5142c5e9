// All open sizes start at 1. The demands are then taken in the graph's order, and one that is not
// met moves some axes to the least size that meets it along with all those before it.
#include "converter/litert/stand_in_sizes.h"

#include <algorithm>
#include <map>
#include <set>

#include "optimizer/ir/inference.h"
#include "optimizer/ir/size_program.h"
#include "optimizer/ir/size_substitution.h"
#include "optimizer/rules/axes.h"
#include "runtime_stub/model/size_set.h"

namespace pith::litert {
namespace {

constexpr int64_t largest_stand_in = 1 << 24;

/// An open axis of an input.
struct Unknown {
  Size symbol;
  bool is_first_axis;
  int64_t size = 1;
};

/// Positions in the list of unknowns.
using Group = std::set<size_t>;

struct Demand {
  /// Leaves truths, of which one must hold. Its operands are the unknowns, of one axis each.
  std::vector<int64_t> program;
  Group reads;
};

class Solver {
 public:
  explicit Solver(const Module& module) {
    for (const Value* input : module.body().arguments()) {
      for (size_t axis = 0; input->type.ranked() && axis < input->type.rank(); ++axis) {
        const Size size = (*input->type.shape)[axis];
        if (!size.is_constant() && places_.emplace(size.expression(), unknowns_.size()).second) {
          unknowns_.push_back({size, axis == 0});
        }
      }
    }
  }

  /// Passes over what depends on data, and what cannot be met along with the earlier demands.
  void require(const Alternatives& ways) {
    const std::optional<Demand> demand = compile(ways);
    if (!demand || !seen_.insert(demand->program).second) return;
    met_.push_back(*demand);
    const auto meets_all = [&](const Group& group) { return move(group); };
    if (!holds(ways) && std::ranges::none_of(groups_for(*demand), meets_all)) met_.pop_back();
  }

  SizeGuesses sizes() const {
    SizeGuesses sizes;
    for (const Unknown& unknown : unknowns_) sizes[unknown.symbol.expression()] = unknown.size;
    return sizes;
  }

 private:
  std::optional<Demand> compile(const Alternatives& ways) const {
    Group reads;
    const auto program = compile_sizes(ways, [&](Size size) -> std::optional<OperandAxis> {
      const auto place = places_.find(size.expression());
      if (place == places_.end()) return std::nullopt;
      reads.insert(place->second);
      return OperandAxis{place->second, 0};
    });
    return program ? std::optional(Demand{*program, reads}) : std::nullopt;
  }

  bool holds(const Alternatives& ways) const {
    SizeGuesses now = sizes();
    return std::ranges::any_of(ways, [&](Size way) { return guess_size(way, now, 0) == 1; });
  }

  Group all_that(FunctionRef<bool(const Unknown&)> belongs) const {
    Group group;
    for (size_t place = 0; place < unknowns_.size(); ++place) {
      if (belongs(unknowns_[place])) group.insert(place);
    }
    return group;
  }

  /// Returns the axes that might move together, the likeliest first. A picture's sides grow before
  /// its batch does, and an axis leaves its namesakes only if it must.
  std::vector<Group> groups_for(const Demand& demand) const {
    std::vector<Group> named(1);
    std::vector<Group> single;
    std::vector<Group> level;
    for (const size_t place : demand.reads) {
      const Unknown& own = unknowns_[place];
      const Group namesakes = all_that([&](const Unknown& other) {
        return &other == &own ||
               (!name_of(own.symbol).empty() && name_of(other.symbol) == name_of(own.symbol));
      });
      if (!own.is_first_axis) named.front().insert(namesakes.begin(), namesakes.end());
      named.insert(own.is_first_axis ? named.end() : named.begin() + 1, namesakes);
      single.push_back({place});
      level.push_back(all_that([&](const Unknown& other) { return other.size == own.size; }));
    }
    named.insert(named.end(), single.begin(), single.end());
    named.insert(named.end(), level.begin(), level.end());
    std::erase(named, Group());
    return named;
  }

  /// Gives a group the least size that meets every demand, if there is one.
  bool move(const Group& group) {
    const auto moves = [&](size_t place) { return group.contains(place); };
    const auto given = [&](size_t place, size_t) {
      return moves(place) ? std::nullopt : std::optional(unknowns_[place].size);
    };
    runtime::SizeSet sizes(1, largest_stand_in);
    for (const Demand& demand : met_) {
      if (std::ranges::any_of(demand.reads, moves) && !sizes.restrict_to(demand.program, given)) {
        return false;
      }
    }
    const std::optional<int64_t> least = sizes.at_least(1);
    if (!least) return false;
    for (const size_t place : group) unknowns_[place].size = *least;
    return true;
  }

  std::vector<Unknown> unknowns_;
  std::map<SizeKey, size_t> places_;
  std::vector<Demand> met_;
  std::set<std::vector<int64_t>> seen_;
};

/// Visits the nodes of a region and of its loops. A branch may suit only the sizes that take it.
void visit_unconditional(const Region& region, FunctionRef<void(const Node&)> visit) {
  for (const Node* node : region.nodes()) {
    visit(*node);
    if (node->op() == Op::while_) visit_unconditional(node->region(1), visit);
  }
}

}  // namespace

SizeGuesses stand_in_sizes(const Module& module) {
  Solver solver(module);
  visit_unconditional(module.body(), [&](const Node& node) {
    for (const Alternatives& ways : open_requirements(node)) solver.require(ways);
    // A reshape's own rule sees little of a target that is computed in i32.
    if (is_reshape(node)) {
      solver.require({equal(node.input(0).type.count(), node.output().type.count()).truth()});
    }
  });
  visit_unconditional(module.body(), [&](const Node& node) {
    for (const Value* result : node.outputs()) {
      for (const Size size : result->type.shape.value_or(std::vector<Size>())) {
        if (!size.is_constant()) solver.require({less(0, size).truth()});
      }
    }
  });
  return solver.sizes();
}

}  // namespace pith::litert

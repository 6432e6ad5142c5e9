// All open sizes start at 1. The demands are then taken in the graph's order, and one that is not
// met moves some axes to the least size that meets it along with all those before it.
#include "converter/litert/stand_in_sizes.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <set>

#include "optimizer/ir/inference.h"
#include "optimizer/ir/size_program.h"
#include "optimizer/ir/size_substitution.h"
#include "optimizer/rules/axes.h"
#include "runtime_stub/model/size_set.h"

namespace pith::litert {
namespace {

/// The solver's work may grow with the range, so small sizes are all tried first.
constexpr std::array<int64_t, 3> range_ends = {1 << 8, 1 << 12, 1 << 20};

/// An open axis of an input.
struct Unknown {
  Size symbol;
  bool is_first_axis;
  int64_t size = 1;
};

/// Positions in the list of unknowns.
using Group = std::set<size_t>;

struct Demand {
  Alternatives ways;
  /// Works the ways out. Its operands are the unknowns, of one axis each.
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
  /// A wish is worth no large size.
  void require(const Alternatives& ways, bool is_wish = false) {
    const std::optional<Demand> demand = compile(ways);
    if (!demand || !seen_.insert(demand->program).second) return;
    met_.push_back(*demand);
    if (SizeGuesses now = sizes(); holds(*demand, now)) return;
    const std::vector<Group> groups = groups_for(*demand);
    for (const int64_t most : std::span(range_ends).first(is_wish ? 2 : 3)) {
      if (std::ranges::any_of(groups, [&](const Group& group) { return move(group, most); }))
        return;
    }
    met_.pop_back();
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
    return program ? std::optional(Demand{ways, *program, reads}) : std::nullopt;
  }

  static bool holds(const Demand& demand, SizeGuesses& sizes) {
    return std::ranges::any_of(demand.ways,
                               [&](Size way) { return guess_size(way, sizes, 0) == 1; });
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
    std::vector<Group> distinct;
    for (const Group& group : named) {
      if (!group.empty() && std::ranges::count(distinct, group) == 0) distinct.push_back(group);
    }
    return distinct;
  }

  /// Gives a group the least size that meets every demand, if there is one. Trying a size is far
  /// cheaper than solving a demand, so only those that a trial breaks are solved.
  bool move(const Group& group, int64_t most) {
    const auto given = [&](size_t place, size_t) {
      return group.contains(place) ? std::nullopt : std::optional(unknowns_[place].size);
    };
    runtime::SizeSet candidates(1, most);
    for (int64_t least = 1; const std::optional<int64_t> size = candidates.at_least(least);
         least = *size + 1) {
      SizeGuesses trial = sizes();
      for (const size_t place : group) trial[unknowns_[place].symbol.expression()] = *size;
      const auto newest_first = std::views::reverse(met_);
      const auto broken = std::ranges::find_if(
          newest_first, [&](const Demand& demand) { return !holds(demand, trial); });
      if (broken == newest_first.end()) {
        for (const size_t place : group) unknowns_[place].size = *size;
        return true;
      }
      if (!candidates.restrict_to(broken->program, given)) return false;
    }
    return false;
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
        if (!size.is_constant()) solver.require({less(0, size).truth()}, true);
      }
    }
  });
  return solver.sizes();
}

}  // namespace pith::litert

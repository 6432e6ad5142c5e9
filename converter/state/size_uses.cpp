#include "converter/state/size_uses.h"

#include <algorithm>
#include <tuple>

#include "optimizer/ir/inference.h"
#include "optimizer/ir/queries.h"

namespace pith {
namespace {

using Bond = SizeUses::Bond;

class Gatherer {
 public:
  explicit Gatherer(SizeUses& uses) : uses_(uses) {}

  void visit(const Node& node) {
    for (const Alternatives& ways : open_requirements(node)) {
      if (!ways.empty()) link_sides(ways[0], ways.size() == 1 ? Bond::demand : Bond::broadcast);
    }
    if (node.op() == Op::if_) return link_branches(node);
    if (node.op() == Op::loop) return link_loop(node);
    const Value* first = node.optional_input(0);
    if (first == nullptr || node.outputs().empty() || !first->type.ranked() ||
        !node.output().type.ranked()) {
      return;
    }
    if (node.has(trait::elementwise)) return note_ones(node);
    switch (node.op()) {
      case Op::concat: return note_lengthening(node);
      case Op::extend_cache: return note_extension(node);
      case Op::conv:
      case Op::max_pool:
      case Op::average_pool: return note_window(node);
      case Op::softmax:
        return note(first->type.size(node.attributes().integer("axis")), uses_.attended);
      case Op::matmul:
      case Op::attention: return note_attention(node);
      case Op::reduce_mean: return note_mean(node);
      default: return;
    }
  }

 private:
  void link(Size a, Size b, Bond bond) {
    const auto key = std::tuple(a.expression(), a.value(), b.expression(), b.value(), bond);
    if (a != b && seen_.insert(key).second) uses_.links.push_back({a, b, bond});
  }

  void link_sides(Size truth, Bond bond) {
    const std::optional<SizeOperation> test = last_operation(truth);
    if (!test) return;
    const std::vector<Size>& sides = test->operands;
    if (test->step == SizeStep::min) {
      for (const Size part : sides) link_sides(part, bond);
    } else if (test->step == SizeStep::equal) {
      link(sides[0], sides[1], bond);
      if (bond == Bond::broadcast) link(sides[0], broadcast(sides[0], sides[1]), Bond::region);
    }
  }

  void link_shapes(const Value& a, const Value& b) {
    if (!a.type.ranked() || !b.type.has_rank(a.type.rank())) return;
    if (a.type.is_surely_empty() || b.type.is_surely_empty()) return;
    for (size_t axis = 0; axis < a.type.rank(); ++axis) {
      link(a.type.size(axis), b.type.size(axis), Bond::region);
    }
  }

  void link_branches(const Node& choice) {
    for (const Region* branch : choice.regions()) {
      for (size_t index = 0; index < branch->results().size(); ++index) {
        link_shapes(choice.output(index), *branch->results()[index]);
      }
    }
  }

  void link_loop(const Node& loop) {
    for (size_t index = 0; index < loop.outputs().size(); ++index) {
      const Value& within = loop.region().argument(1 + index);
      link_shapes(loop.input(2 + index), within);
      link_shapes(loop.output(index), within);
    }
  }

  static void note(Size size, std::set<SizeKey>& symbols) { symbols.merge(symbols_in(size)); }

  void note_ones(const Node& node) {
    const Type& result = node.output().type;
    for (const Value* operand : node.inputs()) {
      if (operand->constant() != nullptr || !operand->type.ranked()) continue;
      for (int64_t axis = -std::ssize(*operand->type.shape); axis < 0; ++axis) {
        if (operand->type.size(axis) == 1) note(result.size(axis), uses_.beside_one);
      }
    }
  }

  void note_lengthening(const Node& concat) {
    const int64_t axis = concat.attributes().integer("axis");
    const bool is_indexed = std::ranges::any_of(concat.output().uses(), [](Use use) {
      return use.operand == 0 &&
             (use.user->op() == Op::gather_nd || use.user->op() == Op::scatter_nd);
    });
    for (const Value* part : concat.inputs()) {
      if (!part->type.ranked()) continue;
      for (const SizeKey symbol : symbols_in(part->type.size(axis))) {
        uses_.lengthened.emplace(symbol, concat.output().type.size(axis));
      }
    }
    if (is_indexed) note(concat.input(0).type.size(axis), uses_.indexed);
  }

  void note_extension(const Node& node) {
    if (!is_ranked(node)) return;
    const Size past = node.input(0).type.size(axis_of(node));
    for (const SizeKey symbol : symbols_in(past)) {
      uses_.lengthened.emplace(symbol, past + node.input(1).type.size(axis_of(node)));
    }
    note(past, uses_.indexed);
  }

  void note_window(const Node& node) {
    const Type& result = node.output().type;
    for (size_t axis = 1; axis + 1 < result.rank(); ++axis) {
      if (result.size(axis) == node.input(0).type.size(axis)) continue;
      for (const SizeKey symbol : symbols_in(result.size(axis))) {
        uses_.windowed[symbol].push_back(result.size(axis));
      }
    }
  }

  /// Takes a fused attention, or a product that may be of queries by keys or of weights by values.
  void note_attention(const Node& node) {
    const bool is_fused = node.op() == Op::attention;
    if (node.input(0).constant() != nullptr) return;
    for (const Value* operand : node.inputs().subspan(1, is_fused ? 2 : 1)) {
      if (!operand->type.ranked() || operand->type.rank() < 3) continue;
      for (const Size size : std::span(*operand->type.shape).last(is_fused ? 3 : 2)) {
        note(size, uses_.attended);
      }
    }
  }

  void note_mean(const Node& node) {
    const Type& x = node.input(0).type;
    const auto axes = constant_axes(node.optional_input(1), x.rank());
    for (int64_t axis = 0; axis < std::ssize(*x.shape); ++axis) {
      if (!axes || std::ranges::count(*axes, axis) > 0) note(x.size(axis), uses_.averaged);
    }
  }

  SizeUses& uses_;
  std::set<std::tuple<SizeKey, int64_t, SizeKey, int64_t, Bond>> seen_;
};

}  // namespace

SizeUses::SizeUses(const Module& module) {
  Gatherer gatherer(*this);
  walk(module.body(), [&](const Node& node) { gatherer.visit(node); });
}

}  // namespace pith

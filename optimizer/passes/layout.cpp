// Chooses each tensor's layout so that the transposes that remain move the fewest bytes.
//
// Convolutions arrive between transposes, and most of what lies between two of them works in any
// layout. For one permutation, each such site either takes it or stays as it is. A tensor costs its
// bytes once for each layout that is read and is not the one that it was made in. The cheapest
// choice for all sites at once is a minimum cut. The permutations to try are those in the graph.
//
// Costs that a cut cannot express are overstated, and never for the choice to change nothing. So
// each change lowers the true cost, and the pass comes to rest.
#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "optimizer/ir/queries.h"
#include "optimizer/passes/families.h"
#include "optimizer/passes/layout_sites.h"
#include "optimizer/passes/minimum_cut.h"

namespace pith {
namespace {

using Vertex = MinimumCut::Vertex;

/// A value as a transpose of one that is not itself a transpose.
struct View {
  /// The tensor's rank must be known.
  explicit View(Value& value) : base(&value), order(identity_permutation(value.type.rank())) {
    while (is_transpose(base->producer())) {
      order = permuted(*permutation_of(*base->producer()), order);
      base = &base->producer()->input(0);
    }
  }

  static bool is_transpose(const Node* node) {
    return node != nullptr && node->op() == Op::transpose && node->input(0).type.ranked() &&
           node->output().type.has_rank(node->input(0).type.rank());
  }

  Value* base;
  Permutation order;
};

/// Estimates the work of transposes, in bytes moved.
class Costs {
 public:
  /// `from` and `to` are layouts of the value, as permutations of its present one.
  int64_t of_transposing(const Value& value, const Permutation& from, const Permutation& to) {
    if (keeps_order(permuted(*value.type.shape, from), permuted(inverse(from), to))) {
      return any_operator;
    }
    auto bytes = static_cast<double>(size_of(value.element()));
    for (const Size size : *value.type.shape) {
      bytes *= std::max<int64_t>(guess_size(size, sizes_, typical_size), 1);
    }
    for (const Region* region = value.region(); region != nullptr; region = region->outer()) {
      if (region->owner() != nullptr && region->owner()->op() == Op::loop) bytes *= typical_trips;
    }
    return any_operator + static_cast<int64_t>(std::min<double>(bytes, limits::tensor_bytes));
  }

 private:
  static constexpr int64_t any_operator = 64;
  static constexpr int64_t typical_size = 64;
  static constexpr int64_t typical_trips = 8;

  SizeGuesses sizes_;
};

/// Which sites take one permutation. Those that do end up on the source's side of the cut.
class Choice {
 public:
  Choice(Module& module, const Permutation& order, Tier allowed, Costs& costs)
      : order_(order),
        costs_(costs),
        making_sites_(module.value_count(), fixed),
        tensor_numbers_(module.value_count()) {
    walk(module.body(), [&](Node& node) {
      for (LayoutSite& site : layout_sites(node, order, allowed)) add_site(std::move(site));
      if (View::is_transpose(&node) || node.has(trait::shape_only)) return;
      for (size_t operand = 0; operand < node.inputs().size(); ++operand) add_read(node, operand);
    });
    for (const Tensor& tensor : tensors_) {
      for (const auto& [layout, readers] : tensor.readers) add_cost(*tensor.value, layout, readers);
    }
  }

  std::vector<LayoutSite> sites_to_transpose() {
    const std::vector<bool> takes = cut_.solve();
    std::vector<LayoutSite> chosen;
    for (auto& [vertex, site] : sites_) {
      if (takes[vertex]) chosen.push_back(std::move(site));
    }
    return chosen;
  }

 private:
  /// What is no site always stays.
  static constexpr Vertex fixed = MinimumCut::sink;

  /// Who reads a tensor in one layout: if they stay, and if they take the permutation.
  struct Readers {
    std::vector<Vertex> staying;
    std::vector<Vertex> taking;
  };
  struct Tensor {
    const Value* value;
    std::map<Permutation, Readers> readers = {};
  };

  void add_site(LayoutSite site) {
    const Vertex vertex = cut_.add_vertex();
    for (const Use& use : site.operands) reading_sites_[{use.user->id(), use.operand}] = vertex;
    for (const Value* result : site.results) making_sites_[result->id()] = vertex;
    sites_.emplace_back(vertex, std::move(site));
  }

  void add_read(const Node& node, size_t operand) {
    Value* value = node.inputs()[operand];
    if (value == nullptr || !value->type.is_tensor() || !value->type.ranked()) return;
    const View view(*value);
    if (view.base->constant() != nullptr) return;
    const auto site = reading_sites_.find({node.id(), operand});
    const Vertex reader = site != reading_sites_.end() ? site->second : fixed;
    if (view.order.size() != order_.size()) {
      if (reader != fixed) cut_.add_edge(reader, fixed, cost_of_broadcast(*value));
      return;
    }
    std::optional<size_t>& number = tensor_numbers_[view.base->id()];
    if (!number) {
      number = tensors_.size();
      tensors_.push_back({view.base});
    }
    auto& readers = tensors_[*number].readers;
    readers[view.order].staying.push_back(reader);
    if (reader != fixed) readers[permuted(view.order, order_)].taking.push_back(reader);
  }

  /// An operand of a lower rank needs a reshape and a transpose of its own.
  int64_t cost_of_broadcast(const Value& value) {
    const auto missing = static_cast<int64_t>(order_.size() - value.type.rank());
    Permutation order;
    for (const int64_t axis : order_) {
      if (axis >= missing) order.push_back(axis - missing);
    }
    return costs_.of_transposing(value, identity_permutation(order.size()), order);
  }

  /// Adds the cost of having a tensor in `layout`, which is due unless it is made so or unread.
  void add_cost(const Value& value, const Permutation& layout, const Readers& readers) {
    const Vertex maker = making_sites_[value.id()];
    const int64_t cost_if_staying =
        costs_.of_transposing(value, identity_permutation(layout.size()), layout);
    const int64_t cost_if_taking = costs_.of_transposing(value, order_, layout);
    if (std::ranges::is_sorted(layout)) {
      if (maker == fixed) return;
      if (readers.taking.empty()) return charge_any_staying(maker, readers.staying, cost_if_taking);
      return cut_.add_edge(maker, fixed, cost_if_taking);
    }
    if (maker != fixed && layout == order_) {
      if (readers.staying.empty()) return charge_any_taking(maker, readers.taking, cost_if_staying);
      return cut_.add_edge(MinimumCut::source, maker, cost_if_staying);
    }
    charge_any_staying(MinimumCut::source, readers.staying, cost_if_staying);
    if (std::ranges::count(readers.staying, fixed) == 0) {
      charge_any_taking(fixed, readers.taking, cost_if_staying);
    }
    if (maker != fixed && cost_if_taking > cost_if_staying) {
      cut_.add_edge(maker, fixed, cost_if_taking - cost_if_staying);
    }
  }

  /// Charges `cost` once if `maker` takes the permutation and any of the readers stays.
  void charge_any_staying(Vertex maker, std::span<const Vertex> readers, int64_t cost) {
    const Vertex any = cut_.add_vertex();
    cut_.add_edge(maker, any, cost);
    for (const Vertex reader : readers) cut_.add_edge(any, reader, MinimumCut::uncuttable);
  }

  /// Charges `cost` once if `maker` stays and any of the readers takes the permutation.
  void charge_any_taking(Vertex maker, std::span<const Vertex> readers, int64_t cost) {
    const Vertex any = cut_.add_vertex();
    cut_.add_edge(any, maker, cost);
    for (const Vertex reader : readers) cut_.add_edge(reader, any, MinimumCut::uncuttable);
  }

  const Permutation& order_;
  Costs& costs_;
  MinimumCut cut_;
  std::vector<std::pair<Vertex, LayoutSite>> sites_;
  std::map<std::pair<size_t, size_t>, Vertex> reading_sites_;
  std::vector<Tensor> tensors_;
  // These are indexed by a value's id.
  std::vector<Vertex> making_sites_;
  std::vector<std::optional<size_t>> tensor_numbers_;
};

/// Leaves one transpose for each layout in which a tensor is read, as the costs assume.
void share_transposes(Module& module) {
  std::map<std::pair<const Value*, Permutation>, Value*> latest;
  std::vector<Node*> transposes;
  walk(module.body(), [&](Node& node) {
    if (!View::is_transpose(&node)) return;
    transposes.push_back(&node);
    const View view(node.output());
    Value*& shared = latest[{view.base, view.order}];
    if (shared == nullptr || !is_visible(*shared, node)) {
      const bool is_direct = view.base == &node.input(0) && !std::ranges::is_sorted(view.order);
      shared = is_direct ? &node.output() : &Builder(node).transpose(*view.base, view.order);
      if (!is_direct && shared != view.base) transposes.push_back(shared->producer());
    }
    node.output().replace_uses_with(*shared);
  });
  for (Node* node : std::views::reverse(transposes)) {
    if (node != nullptr && is_dead(*node)) node->erase();
  }
}

int64_t choose_layouts(Module& module, Tier allowed) {
  std::set<Permutation> candidates;
  walk(module.body(), [&](const Node& node) {
    if (!View::is_transpose(&node) || std::ranges::is_sorted(*permutation_of(node))) return;
    candidates.insert(*permutation_of(node));
    candidates.insert(inverse(*permutation_of(node)));
  });
  Costs costs;
  int64_t changes = 0;
  for (const Permutation& order : candidates) {
    const std::vector<LayoutSite> sites =
        Choice(module, order, allowed, costs).sites_to_transpose();
    for (const LayoutSite& site : sites) transpose_site(site, order);
    if (!sites.empty()) share_transposes(module);
    changes += std::ssize(sites);
  }
  return changes;
}

}  // namespace

std::vector<Rule> layout_rules() {
  return {graph_pass("choose-layouts",
                     "operators take the layout in which transposes move the fewest bytes",
                     choose_layouts, Phase::layout)};
}

}  // namespace pith

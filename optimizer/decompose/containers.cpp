#include "optimizer/decompose/containers.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "optimizer/decompose/loops.h"
#include "optimizer/decompose/match.h"

namespace pith {
namespace {

using enum ElementType;

bool is_container(const Value* value) { return value != nullptr && !value->type.is_tensor(); }

Formula running_sum(const Formula& x, bool exclusive) {
  return x.apply(Op::accumulate, {x.constant(Constant::of<int32_t>({}, {0}))},
                 {{"combine", Combine::add}, {"exclusive", exclusive}});
}

/// Items [outer, length, inner] of these lengths lie one after the other, in rows of `inner`
/// elements. Returns the row for each place [outer, sum of lengths] of their concatenation.
Formula interleaved_rows(const Formula& outer, const Formula& lengths) {
  const Formula total = lengths.sum(0, true);
  const Formula one = words(lengths.scalar(1));
  const Formula ends =
      one.scalar(0)
          .expand({total + 1})
          .apply(Op::scatter_elements, {running_sum(lengths, false), one.expand({lengths.size(0)})},
                 {{"combine", Combine::add}});
  const Formula item = running_sum(ends, false).gather(total.iota());
  const Formula start = running_sum(lengths, true).gather(item);
  return outer.iota().unsqueeze({1}) * lengths.gather(item) + (start * (outer - 1) + total.iota());
}

struct Sequence {
  static Sequence empty(Builder& builder, ElementType element) {
    const Formula none(builder, builder.integers({}));
    return {none.constant(Constant::of_integers(element, {0}, {})), none, none};
  }
  static Sequence of(const Formula& item) {
    return {item.reshape({item.count()}), item.shape(), item.count()};
  }
  static Sequence joined(const std::vector<Sequence>& pieces) {
    const auto all = [&](Formula Sequence::* part) {
      Formula::List parts;
      for (const Sequence& piece : pieces) parts.push_back(piece.*part);
      return concat(parts, 0);
    };
    return {all(&Sequence::elements), all(&Sequence::sizes), all(&Sequence::counts)};
  }

  Formula length() const { return counts.size(0); }
  /// Counts a position from the front. The gather fails if there is no such item.
  Formula index(const Formula& position) const {
    return length().iota().gather(position.reshape({1}));
  }
  /// Returns the items from `start` up to `end`.
  Sequence between(const Formula& start, const Formula& end, double rank) const {
    const Formula offsets = running_sum(counts.pad(0, 1, 0), false);
    return {elements.slice(0, offsets.gather(start), offsets.gather(end)),
            sizes.slice(0, start * rank, end * rank), counts.slice(0, start, end)};
  }
  /// Returns an item's shape, with the numbers that the container's type knows.
  Formula shape(const Formula& index, const Type& items) const {
    const auto rank = static_cast<double>(items.rank());
    Formula::List all = {index.integers({})};
    for (double axis = 0; const Size size : *items.shape) {
      all.push_back(size.is_constant() ? index.integers({size.value()})
                                       : sizes.gather(index * rank + axis));
      ++axis;
    }
    return concat(all, 0);
  }
  Formula at(const Formula& position, const Type& items) const {
    const Formula start = index(position);
    return between(start, start + 1, items.rank()).elements.reshape({shape(start, items)});
  }

  Formula elements;
  Formula sizes;
  Formula counts;
};

Formula concatenated(const Sequence& sequence, const Type& items, const Attributes& attributes) {
  const Formula first = sequence.shape(sequence.index(sequence.counts.integers({0})), items);
  const int64_t rank = std::ssize(*items.shape);
  const int64_t given = attributes.integer("axis");
  if (attributes.flag("new_axis")) {
    return sequence.elements.reshape({sequence.length(), first})
        .transpose(moving_axis(rank + 1, 0, given < 0 ? given + rank + 1 : given));
  }
  const int64_t axis = items.from_front(given);
  const Formula lengths = sequence.sizes.gather(sequence.length().iota() * rank + axis);
  const Formula total = lengths.sum(0, true);
  const Formula before = first.slice(0, 0, axis);
  const Formula after = first.slice(0, axis + 1);
  const Formula outer = before.reduce(Op::reduce_prod, {0}, true);
  if (is_splat(outer, 1)) return sequence.elements.reshape({before, total, after});
  return sequence.elements.reshape({outer * total, after})
      .gather(interleaved_rows(outer, lengths))
      .reshape({before, total, after});
}

Formula piece_lengths(const Node& split, const Formula& size) {
  if (split.optional_input(1) == nullptr) return size.scalar(1).expand({size});
  Formula given = size.with(split.input(1)).cast(i64);
  if (!given.type().has_rank(0)) return given;
  return minimum(size - ((size + given - 1) / given).iota() * given, given);
}

Sequence pieces(const Node& split, const Formula& x) {
  const int64_t axis = axis_of(split);
  const Formula lengths = piece_lengths(split, x.size(axis));
  const Formula outer = x.count(0, axis);
  const Formula inner = x.count(axis + 1);
  // The reshape fails unless the lengths add up.
  Formula rows = x.reshape({outer * lengths.sum(0, true), inner});
  if (!is_splat(outer, 1)) {
    rows = rows.gather(ascending_order(interleaved_rows(outer, lengths).flattened()));
  }
  const bool keeps_axis =
      split.optional_input(1) != nullptr || split.attributes().flag("keep_axes");
  const Formula count = lengths.size(0);
  Formula::List sizes = {x.shape(0, axis).unsqueeze({0}).expand({count, 1})};
  if (keeps_axis) sizes.push_back(lengths.unsqueeze({1}));
  sizes.push_back(x.shape(axis + 1).unsqueeze({0}).expand({count, 1}));
  return {rows.reshape({x.count()}), concat(sizes, 1).flattened(), lengths * (outer * inner)};
}

/// Gives each container its parts, beside it, and then removes it. An optional sequence has a
/// fourth part, which says whether it is there.
class Flattener {
 public:
  void add_parts(Node& node) {
    if (node.has(trait::container) || node.op() == Op::identity) return rewrite(node);
    Values operands = node.inputs();
    for (const Value* operand : node.inputs()) {
      if (!is_container(operand)) continue;
      operands.insert(operands.end(), parts_.at(operand).begin(), parts_.at(operand).end());
    }
    node.set_inputs(operands);
    declare(node.outputs(), [&](const Type& type) { return &node.add_output(type); });
    for (Region* region : node.regions()) {
      declare(region->arguments(), [&](const Type& type) { return &region->add_argument(type); });
    }
  }

  /// The nodes are in the order of a walk.
  static void remove_containers(const std::vector<Node*>& nodes) {
    const auto marked = [](std::span<Value* const> values) {
      const auto marks = values | std::views::transform(is_container);
      return std::vector<bool>(marks.begin(), marks.end());
    };
    for (Node* node : std::views::reverse(nodes)) {
      if (node->has(trait::container) || node->op() == Op::identity) {
        node->erase();
        continue;
      }
      Values operands = node->inputs();
      std::erase_if(operands, is_container);
      node->set_inputs(operands);
      node->drop_outputs(marked(node->outputs()));
      for (Region* region : node->regions()) region->drop_arguments(marked(region->arguments()));
    }
  }

 private:
  void declare(const Values& values, FunctionRef<Value*(const Type&)> add) {
    for (const Value* value : values) {
      if (!is_container(value)) continue;
      Values& parts = parts_[value];
      for (const ElementType element : {value->element(), i64, i64}) {
        parts.push_back(add({element, std::vector{value->region()->module().sizes().dimension()}}));
      }
      if (value->type.container == Container::optional_sequence) {
        parts.push_back(add(Type::tensor(boolean, {})));
      }
    }
  }

  void rewrite(Node& node) {
    Builder builder(node);
    Value& result = node.output();
    if (node.op() == Op::identity) {
      parts_[&result] = parts_.at(&node.input(0));
    } else if (!is_container(&result)) {
      result.replace_uses_with(read(node, builder));
    } else {
      const Sequence made = make(node, builder);
      Values& parts = parts_[&result] = {made.elements, made.sizes, made.counts};
      if (result.type.container == Container::optional_sequence) {
        parts.push_back(&builder.scalar(boolean, node.inputs().empty() ? 0 : 1));
      }
    }
  }

  Sequence sequence(const Value& container, Builder& builder) const {
    const Values& parts = parts_.at(&container);
    return {{builder, *parts[0]}, {builder, *parts[1]}, {builder, *parts[2]}};
  }

  Formula read(const Node& node, Builder& builder) const {
    const Type& type = node.input(0).type;
    const Sequence items = sequence(node.input(0), builder);
    switch (node.op()) {
      case Op::sequence_length: return items.length().reshape({});
      case Op::sequence_at: return items.at({builder, node.input(1)}, type);
      case Op::sequence_concat: return concatenated(items, type, node.attributes());
      case Op::optional_get: return items.at(items.counts.integers({0}), type);
      default: break;
    }
    if (type.container == Container::optional) return items.length().reshape({}) > 0;
    return {builder, *parts_.at(&node.input(0)).back()};
  }

  Sequence make(const Node& node, Builder& builder) const {
    const auto operand = [&](size_t index) { return Formula(builder, node.input(index)); };
    if (node.op() == Op::sequence_split) return pieces(node, operand(0));
    if (!is_container(node.optional_input(0))) {
      std::vector<Sequence> items;
      for (Value* item : node.inputs()) items.push_back(Sequence::of({builder, *item}));
      return items.empty() ? Sequence::empty(builder, node.output().element())
                           : Sequence::joined(items);
    }
    Sequence old = sequence(node.input(0), builder);
    if (node.op() == Op::optional || node.op() == Op::optional_get) return old;
    const auto rank = static_cast<double>(node.output().type.rank());
    const Formula front = old.counts.integers({0});
    if (node.op() == Op::sequence_erase) {
      const Formula gone = old.index(node.optional_input(1) ? operand(1) : front - 1);
      return Sequence::joined(
          {old.between(front, gone, rank), old.between(gone + 1, old.length(), rank)});
    }
    if (node.optional_input(2) == nullptr) return Sequence::joined({old, Sequence::of(operand(1))});
    const Formula position = operand(2).reshape({1});
    const Formula gap =
        (old.length() + 1).iota().gather(where(position < 0, position - 1, position));
    return Sequence::joined({old.between(front, gap, rank), Sequence::of(operand(1)),
                             old.between(gap, old.length(), rank)});
  }

  std::unordered_map<const Value*, Values> parts_;
};

bool can_flatten(const Node& node) {
  if (node.op() == Op::yield) return node.parent()->owner() != nullptr;
  if (node.op() == Op::if_ || node.op() == Op::loop || node.op() == Op::identity) return true;
  const bool edits = node.op() == Op::sequence_insert || node.op() == Op::sequence_erase;
  const auto is_known = [](const Value* x) {
    return x == nullptr || is_container(x) || x->type.ranked();
  };
  const bool reads_items = node.op() != Op::sequence_length && node.op() != Op::optional_has &&
                           !is_container(node.outputs().empty() ? nullptr : &node.output());
  return node.has(trait::container) && std::ranges::all_of(node.inputs(), is_known) &&
         (!edits || node.output().type.ranked()) && (!reads_items || node.input(0).type.ranked());
}

}  // namespace

int64_t flatten_containers(Module& module, Tier /*allowed*/) {
  std::vector<Node*> nodes;
  walk(module.body(), [&](Node& node) {
    if (std::ranges::any_of(node.inputs(), is_container) ||
        std::ranges::any_of(node.outputs(), is_container)) {
      nodes.push_back(&node);
    }
  });
  if (std::ranges::any_of(module.body().arguments(), is_container) ||
      !std::ranges::all_of(nodes, [](const Node* node) { return can_flatten(*node); })) {
    return 0;
  }
  Flattener flattener;
  for (Node* node : nodes) flattener.add_parts(*node);
  Flattener::remove_containers(nodes);
  return std::ssize(nodes);
}

}  // namespace pith

#include "optimizer/passes/layout_sites.h"

#include <algorithm>

#include "optimizer/ir/queries.h"

namespace pith {
namespace {

/// An operand that names axes. Where it is absent, it stands for the first `implied` of them.
struct AxesOperand {
  size_t index;
  std::optional<int64_t> implied = {};
};

/// Where an operator's operands and attributes speak of axes.
struct AxisRoles {
  /// How many operands, from the first on, are laid out as the result is.
  size_t tensors = 1;
  bool has_axis_attribute = false;
  std::optional<AxesOperand> axes = {};
  /// Operands with an entry for each axis.
  std::vector<size_t> lists = {};
  /// Whether the axes that it names are missing from the result.
  bool drops_axes = false;
  /// Whether the order of the axes decides that of its arithmetic.
  bool reorders_arithmetic = false;
};

std::optional<int64_t> length_of(const Value& list) {
  return list.type.has_rank(1) ? list.type.size(0).constant() : std::nullopt;
}

std::optional<AxisRoles> roles_of(const Node& node, size_t rank) {
  const Attributes& attributes = node.attributes();
  const size_t all = node.inputs().size();
  if (node.has(trait::elementwise)) return AxisRoles{.tensors = all};
  if (node.has(trait::reduction)) {
    return AxisRoles{.axes = AxesOperand{1, rank},
                     .drops_axes = !attributes.flag("keep_axes"),
                     .reorders_arithmetic = is_real(node.output().element())};
  }
  switch (node.op()) {
    case Op::concat: return AxisRoles{.tensors = all, .has_axis_attribute = true};
    case Op::slice: return AxisRoles{.axes = AxesOperand{3, length_of(node.input(1))}};
    case Op::pad: return AxisRoles{.axes = AxesOperand{3, rank}};
    case Op::expand:
    case Op::tile: return AxisRoles{.lists = {1}};
    case Op::quantize:
    case Op::dequantize:
      return AxisRoles{.tensors = attributes.integer("block") > 0 ? all : 1,
                       .has_axis_attribute = true};
    case Op::softmax:
    case Op::log_softmax: return AxisRoles{.has_axis_attribute = true, .reorders_arithmetic = true};
    case Op::arg_min:
    case Op::arg_max:
      return AxisRoles{.has_axis_attribute = true, .drops_axes = !attributes.flag("keep_axes")};
    case Op::gather:
      // A transposed table would be a second copy of it.
      if (node.input(0).constant() != nullptr) return std::nullopt;
      if (!node.input(1).type.has_rank(0) && !node.input(1).type.has_rank(1)) return std::nullopt;
      return AxisRoles{.has_axis_attribute = true, .drops_axes = node.input(1).type.has_rank(0)};
    case Op::resize:
      if (node.optional_input(3) != nullptr) return std::nullopt;
      return AxisRoles{.lists = {1, 2},
                       .reorders_arithmetic = attributes.choice<Interpolation>("interpolation") !=
                                              Interpolation::nearest};
    default: return std::nullopt;
  }
}

/// Returns the axes that a node names, counted from the front, if they are known.
std::optional<std::vector<int64_t>> named_axes(const Node& node, const AxisRoles& roles,
                                               size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (roles.has_axis_attribute) {
    // A quantization with one scale ignores its axis, which may then be any number.
    return std::vector{(node.attributes().integer("axis") % count + count) % count};
  }
  if (!roles.axes) return std::vector<int64_t>();
  if (const Value* axes = node.optional_input(roles.axes->index)) return constant_axes(axes, rank);
  if (!roles.axes->implied || *roles.axes->implied > count) return std::nullopt;
  return identity_permutation(*roles.axes->implied);
}

/// Whether transposing a broadcast operand would change anything.
bool has_layout(const Value& operand) {
  return std::ranges::any_of(*operand.type.shape, [](Size size) { return size != 1; });
}

std::optional<LayoutSite> operator_site(Node& node, const Permutation& order, Tier allowed) {
  const size_t rank = order.size();
  const std::optional<AxisRoles> roles = roles_of(node, rank);
  if (!roles || (roles->reorders_arithmetic && allowed < Tier::rounding)) return std::nullopt;
  if (!(roles->drops_axes ? node.input(0) : node.output()).type.has_rank(rank)) return std::nullopt;
  const auto axes = named_axes(node, *roles, rank);
  if (!axes) return std::nullopt;
  for (const size_t index : roles->lists) {
    const Value* list = node.optional_input(index);
    if (list != nullptr && length_of(*list) != std::ssize(order)) return std::nullopt;
  }
  // Softmax is several times faster along the last axis, which no transpose saved makes up for.
  const bool is_softmax = node.op() == Op::softmax || node.op() == Op::log_softmax;
  const auto last = static_cast<int64_t>(rank) - 1;
  if (is_softmax && axes->front() == last && order.back() != last) return std::nullopt;

  LayoutSite site{&node, {}, node.outputs()};
  if (roles->drops_axes) {
    Permutation kept = order;
    std::erase_if(kept, [&](int64_t axis) { return std::ranges::count(*axes, axis) > 0; });
    if (!std::ranges::is_sorted(kept)) return std::nullopt;
    site.results.clear();
  }
  for (size_t index = 0; index < roles->tensors; ++index) {
    const Value& operand = node.input(index);
    if (!operand.type.ranked() || operand.type.rank() > rank) return std::nullopt;
    if (has_layout(operand)) site.operands.push_back({&node, index});
  }
  return site;
}

std::vector<LayoutSite> control_sites(Node& node, size_t rank) {
  constexpr size_t first_state = 2;
  const size_t before_state = node.op() == Op::loop ? 1 : 0;
  std::vector<LayoutSite> sites;
  for (Value* output : node.outputs()) {
    const size_t index = output->index();
    LayoutSite site{&node, {}, {output}};
    if (node.op() == Op::loop) {
      site.operands.push_back({&node, first_state + index});
      site.results.push_back(&node.region().argument(before_state + index));
    }
    for (const Region* region : node.regions()) {
      if (!region->fails()) site.operands.push_back({region->last(), before_state + index});
    }
    const auto fits = [&](const Value* value) {
      return value->type.is_tensor() && value->type.has_rank(rank);
    };
    const auto value_of = [](const Use& use) { return &use.user->input(use.operand); };
    if (std::ranges::all_of(site.results, fits) &&
        std::ranges::all_of(site.operands, fits, value_of)) {
      sites.push_back(std::move(site));
    }
  }
  return sites;
}

/// Puts in the node's place one that names the axes as they are after the permutation.
Node& with_axes_renamed(Node& node, const Permutation& order) {
  const AxisRoles roles = *roles_of(node, order.size());
  const std::vector<int64_t> axes =
      permuted(inverse(order), *named_axes(node, roles, order.size()));
  Builder builder(node);
  Values operands = node.inputs();
  Attributes attributes = node.attributes();
  if (roles.has_axis_attribute) attributes.set({"axis", axes.front()});
  if (roles.axes) {
    operands.resize(std::max(operands.size(), roles.axes->index + 1));
    operands[roles.axes->index] = &builder.integers(axes);
  }
  for (const size_t index : roles.lists) {
    if (node.optional_input(index) == nullptr) continue;
    operands[index] = &builder.emit(Op::gather, {operands[index], builder.integers(order)});
  }
  Node& renamed = node.module().make_node(node.op(), operands, attributes);
  renamed.origins = node.origins;
  renamed.move_to(*node.parent(), &node);
  Value& result = renamed.add_output(node.output().type);
  result.name = node.output().name;
  node.output().replace_uses_with(result);
  node.erase();
  return renamed;
}

/// Gives a value its permuted type, and its users a transpose that undoes that.
void transpose_back(Value& value, const Permutation& order) {
  const std::vector uses(value.uses().begin(), value.uses().end());
  value.type.shape = permuted(*value.type.shape, order);
  value.contents.reset();
  Builder builder(value.producer() != nullptr ? *value.producer()->next()
                                              : *value.region()->first());
  if (value.producer() != nullptr) builder.origins = value.producer()->origins;
  Value& restored = builder.transpose(value, inverse(order));
  for (const Use& use : uses) use.user->set_input(use.operand, &restored);
}

}  // namespace

std::vector<LayoutSite> layout_sites(Node& node, const Permutation& order, Tier allowed) {
  if (node.op() == Op::if_ || node.op() == Op::loop) return control_sites(node, order.size());
  std::optional<LayoutSite> site = operator_site(node, order, allowed);
  return site ? std::vector{std::move(*site)} : std::vector<LayoutSite>();
}

void transpose_site(const LayoutSite& site, const Permutation& order) {
  for (const Use& use : site.operands) {
    Builder builder(*use.user);
    Value& operand = use.user->input(use.operand);
    Value& whole =
        builder.unsqueeze(operand, identity_permutation(order.size() - operand.type.rank()));
    use.user->set_input(use.operand, &builder.transpose(whole, order));
  }
  Values results = site.results;
  if (site.node->regions().empty()) {
    const Node& renamed = with_axes_renamed(*site.node, order);
    if (!results.empty()) results = renamed.outputs();
  }
  for (Value* result : results) transpose_back(*result, order);
}

}  // namespace pith

#include "converter/integers/channel_groups.h"

#include <algorithm>
#include <map>
#include <optional>
#include <unordered_set>

#include "converter/integers/byte_forms.h"
#include "converter/integers/disjoint_sets.h"
#include "converter/weights/compress.h"
#include "optimizer/ir/queries.h"
#include "optimizer/rules/products.h"

namespace pith {
namespace {

using Channels = std::vector<size_t>;

bool is_norm(const Node& node) { return node.op() == Op::layer_norm || node.op() == Op::rms_norm; }

/// Returns the operand of a multiplication that is one constant, or one for each channel.
std::optional<size_t> constant_factor(const Node& node) {
  for (size_t operand = 0; node.op() == Op::mul && operand < 2; ++operand) {
    const Constant* factor = node.input(operand).constant();
    if (factor == nullptr || factor->count() == 0) continue;
    if (factor->count() == 1 || factor->count() == factor->shape().back()) return operand;
  }
  return std::nullopt;
}

bool is_bounding(const Node& node) { return activation_of(node) == Activation::clamp; }

/// Whether f(c * x) = c * f(x) holds for the node's activation, below any bound that it has.
bool commutes_with_scaling(const Node& node) {
  const Activation function = activation_of(node);
  return function == Activation::none || function == Activation::relu ||
         function == Activation::leaky_relu ||
         (is_bounding(node) && node.attributes().real("alpha") == 0);
}

bool spares_last_axis(const Value* axes, size_t rank) {
  const auto named = constant_axes(axes, rank);
  return named && std::ranges::count(*named, rank - 1) == 0;
}

/// Returns the channel of a slice's operand that is the first of its result.
std::optional<int64_t> first_sliced(const Node& slice) {
  const size_t rank = slice.input(0).type.rank();
  if (spares_last_axis(slice.optional_input(3), rank)) return 0;
  const auto starts = constant_integers(&slice.input(1));
  const auto steps = constant_integers(slice.optional_input(4));
  const auto axes = constant_axes(slice.optional_input(3), rank);
  if (!starts || !axes || (slice.optional_input(4) != nullptr && !steps)) return std::nullopt;
  const size_t last = std::ranges::find(*axes, rank - 1) - axes->begin();
  if (steps && (*steps)[last] != 1) return std::nullopt;
  const int64_t width = channel_count(slice.input(0));
  const int64_t start = std::clamp((*starts)[last], -width, width);
  return start < 0 ? start + width : start;
}

bool pads_no_channel(const Node& pad) {
  const Value* filler = pad.optional_input(2);
  if (filler != nullptr && !is_splat(*filler, 0)) return false;
  if (pad.optional_input(3) != nullptr) {
    return spares_last_axis(pad.optional_input(3), pad.input(0).type.rank());
  }
  const auto pads = constant_integers(&pad.input(1));
  return pads && pads->back() == 0;
}

/// Whether each channel of the result comes from that of the first operand, and scales with it. The
/// two must have as many.
bool passes_channels(const Node& node) {
  const size_t rank = node.input(0).type.rank();
  switch (node.op()) {
    case Op::activation: return commutes_with_scaling(node);
    case Op::transpose: return permutation_of(node)->back() + 1 == static_cast<int64_t>(rank);
    case Op::reduce_mean:
    case Op::reduce_max: return spares_last_axis(node.optional_input(1), rank);
    case Op::pad: return pads_no_channel(node);
    case Op::resize: return has_byte_form(node, false);
    case Op::div:
    case Op::prelu:
    case Op::max_pool:
    case Op::average_pool: return true;
    default: return node.has(trait::view);
  }
}

/// Follows channels forward. A value is pinned if its maker or any reader needs it as it is.
class Tracer {
 public:
  explicit Tracer(const Module& module)
      : channels_(module.value_count()),
        values_(module.value_count()),
        is_pinned_(module.value_count()) {
    for (const WeightTensor& tensor : find_weights(module)) {
      if (tensor.uses.size() == 1) scalable_.insert(tensor.uses.front().user);
    }
    walk(module.body(), [&](const Node& node) { visit(node); });
  }

  std::vector<ChannelGroup> groups() const {
    std::vector<ChannelGroup> groups;
    std::map<size_t, size_t> group_indices;
    std::map<size_t, size_t> channel_indices;
    for (Value* value : traced_) {
      const size_t root = values_.find(value->id());
      if (is_pinned_[root]) continue;
      const auto [index, is_new] = group_indices.emplace(root, groups.size());
      ChannelGroup& group = is_new ? groups.emplace_back() : groups[index->second];
      group.is_bounded |= is_bounding(*value->producer());
      Channels own = channels_[value->id()];
      for (size_t& channel : own) {
        channel = channel_indices.emplace(sets_.find(channel), group.width).first->second;
        group.width = std::max(group.width, channel + 1);
      }
      group.members.push_back({value, std::move(own)});
    }
    return groups;
  }

 private:
  void visit(const Node& node) {
    if (node.has(trait::shape_only)) return;
    taken_.assign(node.inputs().size(), false);
    const bool has_channels = node.outputs().size() == 1 && is_float32(&node.output()) &&
                              channel_count(node.output()) > 0;
    Channels channels = has_channels ? channels_of_result(node) : Channels();
    if (!channels.empty()) {
      channels_[node.output().id()] = std::move(channels);
      traced_.push_back(&node.output());
    }
    for (size_t operand = 0; operand < node.inputs().size(); ++operand) {
      const Value* value = node.inputs()[operand];
      if (value == nullptr || (operand == 0 && is_scalable_product(node))) continue;
      if (!taken_[operand]) {
        is_pinned_[values_.find(value->id())] = true;
        continue;
      }
      const bool is_pinned =
          is_pinned_[values_.find(value->id())] || is_pinned_[values_.find(node.output().id())];
      values_.join(value->id(), node.output().id());
      is_pinned_[values_.find(value->id())] = is_pinned;
    }
  }

  bool is_scalable_product(const Node& node) const {
    return is_layer_product(node) && scalable_.contains(&node);
  }

  /// Whether an operand has been traced, and has as many channels as the result.
  bool fits(const Node& node, size_t operand) const {
    return std::ssize(channels_[node.input(operand).id()]) == channel_count(node.output());
  }

  const Channels& take(const Node& node, size_t operand) {
    taken_[operand] = true;
    return channels_[node.input(operand).id()];
  }

  Channels joined(Channels a, const Channels& b) {
    for (size_t i = 0; i < a.size(); ++i) sets_.join(a[i], b[i]);
    return a;
  }

  Channels of_product(const Node& product) {
    if (!is_scalable_product(product) || !commutes_with_scaling(product)) return {};
    if (product.optional_input(3) == nullptr) return sets_.add(channel_count(product.output()));
    return fits(product, 3) ? take(product, 3) : Channels();
  }

  Channels of_norm(const Node& norm) {
    const bool is_scalable = norm.optional_input(1) != nullptr && has_constant_operands(norm, 1) &&
                             norm.input(0).type.ranked() &&
                             axis_of(norm) + 1 == std::ssize(*norm.input(0).type.shape);
    return is_scalable ? sets_.add(channel_count(norm.output())) : Channels();
  }

  Channels of_concat(const Node& concat) {
    const bool stacks_channels = axis_of(concat) + 1 == std::ssize(*concat.output().type.shape);
    Channels all;
    for (size_t part = 0; part < concat.inputs().size(); ++part) {
      const Channels& own = take(concat, part);
      if (stacks_channels || part == 0) {
        all.insert(all.end(), own.begin(), own.end());
      } else {
        all = joined(std::move(all), own);
      }
    }
    return all;
  }

  /// Returns nothing unless the result can be scaled. Only then may operands be taken.
  Channels channels_of_result(const Node& node) {
    if (node.has(trait::epilogue)) return of_product(node);
    if (is_norm(node)) return of_norm(node);
    if (node.inputs().empty() || !node.regions().empty() || !is_ranked(node)) return {};
    const auto is_traced = [&](const Value* value) { return !channels_[value->id()].empty(); };
    switch (node.op()) {
      case Op::add:
      case Op::sub:
        return fits(node, 0) && fits(node, 1) ? joined(take(node, 0), take(node, 1)) : Channels();
      case Op::mul:
        if (fits(node, 0) || fits(node, 1)) return take(node, fits(node, 0) ? 0 : 1);
        return constant_factor(node) ? sets_.add(channel_count(node.output())) : Channels();
      case Op::concat:
        return std::ranges::all_of(node.inputs(), is_traced) ? of_concat(node) : Channels();
      case Op::slice: {
        const auto first = is_traced(&node.input(0)) ? first_sliced(node) : std::nullopt;
        if (!first) return {};
        const auto start = take(node, 0).begin() + *first;
        return {start, start + channel_count(node.output())};
      }
      default: return fits(node, 0) && passes_channels(node) ? take(node, 0) : Channels();
    }
  }

  std::unordered_set<const Node*> scalable_;
  DisjointSets sets_;
  std::vector<Value*> traced_;
  /// These three are indexed by a value's id, and the last by that of a set's root.
  std::vector<Channels> channels_;
  DisjointSets values_;
  std::vector<bool> is_pinned_;
  /// Which operands of the node being visited pass their scale on to its result.
  std::vector<bool> taken_;
};

void replace_constant(Node& node, size_t operand, const Constant& constant) {
  Value& value = node.module().constant(constant);
  value.name = node.input(operand).name;
  node.set_input(operand, &value);
}

void scale_factor(Node& mul, std::span<const float> factors) {
  const size_t operand = *constant_factor(mul);
  const Constant& old = *mul.input(operand).constant();
  std::vector<float> scaled(factors.begin(), factors.end());
  for (int64_t i = 0; i < std::ssize(scaled); ++i) {
    scaled[i] *= static_cast<float>(old.real(i % old.count()));
  }
  Shape shape(std::max<size_t>(old.shape().size(), 1), 1);
  shape.back() = std::ssize(scaled);
  replace_constant(mul, operand, Constant::of<float>(shape, scaled));
}

}  // namespace

std::vector<float> ChannelGroup::Member::own(std::span<const float> all) const {
  std::vector<float> picked;
  for (const size_t channel : channels) picked.push_back(all[channel]);
  return picked;
}

void ChannelGroup::scale(std::span<const float> factors) const {
  std::unordered_set<const Value*> scaled;
  const auto is_scaled = [&](const Value* value) { return scaled.contains(value); };
  for (const Member& member : members) {
    const std::vector<float> own = member.own(factors);
    Node& maker = *member.value->producer();
    if (maker.has(trait::epilogue) || is_norm(maker)) scale_outputs(maker, own);
    if (maker.op() == Op::mul && std::ranges::none_of(maker.inputs(), is_scaled)) {
      scale_factor(maker, own);
    }
    scaled.insert(member.value);
    for (const auto [user, operand] : member.value->uses()) {
      if (operand == 0 && user->has(trait::epilogue)) unscale_inputs(*user, own);
    }
  }
}

std::vector<ChannelGroup> find_channel_groups(const Module& module) {
  return Tracer(module).groups();
}

int64_t channel_count(const Value& value) {
  if (!value.type.ranked() || value.type.rank() == 0) return 0;
  return value.type.size(-1).constant().value_or(0);
}

int64_t input_channels(const Node& product) {
  return product.input(1).constant()->shape().back() * groups_of(product);
}

Value& emit_scaling(Builder& builder, Value& value, const std::vector<float>& factors) {
  return builder.emit(
      Op::mul, {value, builder.constant(Constant::of<float>({std::ssize(factors)}, factors))});
}

bool has_own_weights(const Node& product) {
  const Value& weights = product.input(1);
  return weights.constant()->quantization() == nullptr && weights.uses().size() == 1;
}

void scale_outputs(Node& node, std::span<const float> factors) {
  for (const size_t operand : {1, 2}) {
    if (node.optional_input(operand) == nullptr) continue;
    const Constant& old = *node.input(operand).constant();
    const Constant rows = old.reshaped({std::ssize(factors), old.count() / std::ssize(factors)});
    replace_constant(node, operand,
                     rows.scaled_rows({factors.begin(), factors.end()}).reshaped(old.shape()));
  }
}

void unscale_inputs(Node& product, std::span<const float> factors) {
  std::vector<float> inverses;
  for (const float factor : factors) inverses.push_back(1 / factor);
  replace_constant(
      product, 1,
      scaled_columns(*product.input(1).constant(), groups_of(product), std::move(inverses)));
}

}  // namespace pith

#include "tools/calibrate/gains.h"

#include <cmath>
#include <ranges>

#include "converter/integers/byte_forms.h"
#include "converter/integers/channel_groups.h"
#include "optimizer/ir/queries.h"
#include "optimizer/rules/products.h"

namespace pith::calibrate {
namespace {

using Channels = std::vector<double>;

/// Returns the usual mean square of an activation's slope.
double gain_of(Activation function) {
  if (function == Activation::sigmoid || function == Activation::hard_sigmoid) return 1.0 / 32;
  return function == Activation::none ? 1 : 0.5;
}

Channels times(Channels gains, double factor) {
  for (double& gain : gains) gain *= factor;
  return gains;
}

Channels through_weights(const Node& product, const Channels& sums) {
  const Constant& weights = *product.input(1).constant();
  Channels gains(input_channels(product));
  for_all_weights(weights, groups_of(product), [&](double weight, int64_t to, int64_t from) {
    gains[from] += sums[to] * weight * weight;
  });
  return gains;
}

}  // namespace

Gains::Gains(const Module& module, StatisticsOf statistics_of) {
  std::vector<const Node*> nodes;
  const auto add = [&](const Value* value) {
    const ChannelStatistics* own = value != nullptr ? statistics_of(*value) : nullptr;
    if (own != nullptr) channels_.try_emplace(value, own->size());
  };
  walk(module.body(), [&](const Node& node) {
    nodes.push_back(&node);
    std::ranges::for_each(node.inputs(), add);
    std::ranges::for_each(node.outputs(), add);
  });
  for (const Node* node : nodes | std::views::reverse) visit(*node, statistics_of);
}

Channels Gains::of_sums(const Node& product) const {
  const auto found = channels_.find(&product.output());
  if (found == channels_.end()) return {};
  return times(found->second, gain_of(activation_of(product)));
}

Channels Gains::through(const Node& node, size_t operand, StatisticsOf statistics_of) const {
  if (node.outputs().size() != 1 || !channels_.contains(&node.output())) return {};
  Channels gains = of(node.output());
  const ChannelStatistics& x = *statistics_of(node.input(operand));
  if (is_layer_product(node)) {
    const bool fits = std::ssize(gains) == node.input(1).constant()->shape()[0];
    return !fits ? Channels() : operand == 0 ? through_weights(node, of_sums(node)) : of_sums(node);
  }
  if (node.op() == Op::concat && gains.size() > x.size()) {
    int64_t first = 0;
    for (const Value* part : node.inputs().first(operand)) first += channel_count(*part);
    if (first + x.size() > gains.size()) return {};
    return {gains.begin() + first, gains.begin() + first + std::ssize(x)};
  }
  if (gains.size() != x.size()) return {};
  switch (node.op()) {
    case Op::activation: return times(gains, gain_of(activation_of(node)));
    // The errors of neighbouring positions cancel only in part.
    case Op::average_pool:
    case Op::reduce_mean:
      return times(gains, std::sqrt(statistics_of(node.output())->rows() / x.rows()));
    case Op::mul: {
      const ChannelStatistics* factor = statistics_of(node.input(1 - operand));
      if (factor == nullptr) return {};
      for (size_t i = 0; i < gains.size(); ++i) gains[i] *= factor->mean_square(i % factor->size());
      return gains;
    }
    case Op::add:
    case Op::sub:
    case Op::max_pool:
    case Op::resize: return gains;
    default: return node.has(trait::moves) && node.op() != Op::transpose ? gains : Channels();
  }
}

/// An operator that is not understood passes on the relative error.
void Gains::visit(const Node& node, StatisticsOf statistics_of) {
  if (node.has(trait::shape_only)) return;
  double whole = node.op() == Op::yield ? 1 : 0;
  for (const Value* result : node.outputs()) {
    const ChannelStatistics* y = statistics_of(*result);
    whole += wholes_[result];
    for (size_t i = 0; y != nullptr && i < y->size(); ++i)
      whole += of(*result)[i] * y->mean_square(i);
  }
  for (size_t operand = 0; operand < node.inputs().size(); ++operand) {
    const Value* value = node.inputs()[operand];
    if (value == nullptr || value->constant() != nullptr) continue;
    const ChannelStatistics* x = statistics_of(*value);
    if (x == nullptr) {
      wholes_[value] += whole;
      continue;
    }
    Channels added = through(node, operand, statistics_of);
    if (added.size() != x->size()) added.assign(x->size(), whole / x->row_power());
    Channels& gains = channels_.at(value);
    for (size_t i = 0; i < gains.size(); ++i) gains[i] += added[i];
  }
}

}  // namespace pith::calibrate

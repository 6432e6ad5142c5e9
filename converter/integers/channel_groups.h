// Finds the tensors whose channels can be scaled without changing what the model computes.
//
// A product's rows, a norm's scale or a constant factor make a channel larger, and the columns of
// the products that read it make up for that. On the way it may pass relu, sums, pools, gates and
// moves. This evens out the channels of a tensor, which share one quantization step, at no cost in
// a run.
#pragma once

#include <span>
#include <vector>

#include "optimizer/rules/products.h"

namespace pith {

struct ChannelGroup {
  struct Member {
    /// Picks the member's entries out of those for the whole group.
    std::vector<float> own(std::span<const float> all) const;

    Value* value;
    /// The group's channel for each entry of the value's last axis.
    std::vector<size_t> channels;
  };

  /// Multiplies each channel by its positive factor.
  void scale(std::span<const float> factors) const;

  /// They are in the order in which they are computed, and the first leads the group.
  std::vector<Member> members;
  size_t width = 0;
  /// Whether a clamp such as ReLU6 bounds some member. Its bound does not follow the factors, so
  /// none may be below 1, or take a channel beyond it.
  bool is_bounded = false;
};

std::vector<ChannelGroup> find_channel_groups(const Module& module);

/// Returns the size of a tensor's last axis, or 0 if that is open.
int64_t channel_count(const Value& value);
int64_t input_channels(const Node& product);

/// Calls `visit` with each of a product's weights, its output channel and its input channel.
void for_all_weights(const Constant& weights, int64_t groups, const auto& visit) {
  const int64_t row = weights.count() / weights.shape()[0];
  const int64_t step = ((1 << 16) / row + 1) * row;
  std::vector<float> piece;
  for (int64_t first = 0; first < weights.count(); first += step) {
    piece.resize(std::min(step, weights.count() - first));
    for_each_weight(weights, groups, first, piece, visit);
  }
}

/// Multiplies each channel by its factor, in a node of its own.
Value& emit_scaling(Builder& builder, Value& value, const std::vector<float>& factors);

/// Whether a product has float32 weights that no other node reads.
bool has_own_weights(const Node& product);

/// Makes a product, or a norm, give each channel of its sums times its factor.
void scale_outputs(Node& node, std::span<const float> factors);
/// Makes a product take an input whose channels have been multiplied by the factors.
void unscale_inputs(Node& product, std::span<const float> factors);

}  // namespace pith

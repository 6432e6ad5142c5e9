// Chooses the factors that even out the channels of tensors which share them.
//
// Scaling a channel up gives it more of its tensor's steps, and fewer to the weights that read it.
// The candidates are powers of the channels' ranges and of their gains, as in SmoothQuant. The one
// with the least predicted error wins.
#pragma once

#include <cmath>
#include <vector>

#include "tools/calibrate/gains.h"

namespace pith::calibrate {

struct ScaledTensor {
  const ChannelStatistics* statistics;
  /// The index of the factor for each of its channels.
  std::vector<size_t> channels;
  /// See `Gains`.
  std::vector<double> gains;
  /// The products that take it as their input.
  std::vector<const Node*> readers = {};
  /// The share of its static rounding error that it will have.
  double noise = 1;
  /// Those of its values before a relu, if there is one. They show the size of a channel that the
  /// samples never woke.
  const ChannelStatistics* unbounded = nullptr;
  /// The upper end of a clamp that makes it. No factor takes a channel beyond that.
  double bound = HUGE_VAL;
};

struct ScaleDemands {
  /// No factors are worth it unless they divide the error by this.
  double least_gain;
  /// See `ChannelGroup`.
  bool is_bounded = false;
};

/// Returns nothing where the channels had better stay as they are. All tensors must have a range.
std::vector<float> choose_scales(std::span<const ScaledTensor> tensors, size_t width,
                                 const Gains& gains, const ScaleDemands& demands);

}  // namespace pith::calibrate

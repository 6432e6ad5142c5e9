#include "tools/calibrate/channel_scales.h"

#include <algorithm>
#include <cmath>

#include "optimizer/rules/products.h"

namespace pith::calibrate {
namespace {

// Where the samples leave doubt, a channel may come to have this share of the usual range more, and
// to rise this many times as far as it was seen to fall before its relu.
constexpr double unseen_share = 0.5;
constexpr double unseen_rise = 2;
/// A channel that falls further than this many times the tensor's peak is dead, and will not rise.
constexpr double deepest_fall = 4;
/// Few rows mean a deep layer, before a pooling. There the noise of activations averages out far
/// more than the weights' errors do, which are the same at every position.
constexpr double weight_of_deep_noise = 0.1;
/// The bias makes up for most of the error that a channel's mean meets.
constexpr double share_of_mean = 0.05;
constexpr double widest_spread = 256;

double square(double x) { return x * x; }

/// Some rows of a product's weights, which stand for all.
class Reader {
 public:
  Reader(const Node& product, const ScaledTensor& input, const std::vector<double>& gains)
      : channels_(input.channels) {
    const ChannelStatistics& x = *input.statistics;
    for (size_t i = 0; i < x.size(); ++i) {
      powers_.push_back(x.mean_square(i) - (1 - share_of_mean) * square(x.mean(i)));
    }
    const double unseen = x.doubt() * median_above_zero(powers_);
    for (double& power : powers_) power += unseen;

    const Constant& weights = *product.input(1).constant();
    const int64_t count = weights.shape()[0];
    const int64_t width = weights.shape().back();
    const int64_t groups = groups_of(product);
    const int64_t step = width == 1 ? 1 : count / most_rows + 1;
    std::vector<float> row(weights.count() / count);
    const int64_t stands_for = step * std::ssize(row) / width;
    for (int64_t index = 0; index < count && std::ssize(gains) == count; index += step) {
      Row& own = rows_.emplace_back(index / (count / groups) * width, std::vector<float>(width),
                                    gains[index] * static_cast<double>(stands_for));
      for_each_weight(weights, groups, index * std::ssize(row), row,
                      [&](float weight, int64_t, size_t channel) {
                        float& peak = own.peaks[channel - own.first];
                        peak = std::max(peak, std::abs(weight));
                      });
    }
  }

  double rounding_error(std::span<const double> scales) const {
    double error = 0;
    for (const Row& row : rows_) {
      double peak = 0;
      double power = 0;
      for (size_t i = 0; i < row.peaks.size(); ++i) {
        const double scale = scales[channels_[row.first + i]];
        peak = std::max(peak, row.peaks[i] / scale);
        power += square(scale) * powers_[row.first + i];
      }
      error += row.gain * square(peak / 127) / 12 * power;
    }
    return error;
  }

 private:
  static constexpr int64_t most_rows = 256;

  struct Row {
    size_t first;
    /// The largest tap of each input channel from `first` on.
    std::vector<float> peaks;
    double gain;
  };

  std::span<const size_t> channels_;
  std::vector<double> powers_;
  std::vector<Row> rows_;
};

struct Extent {
  double low;
  double high;
};

/// Returns the values that each channel of a tensor must have room for.
std::vector<Extent> extents_of(const ScaledTensor& tensor) {
  const ChannelStatistics& x = *tensor.statistics;
  std::vector<double> peaks(x.size());
  for (size_t i = 0; i < x.size(); ++i) peaks[i] = std::max(-x.lows[i], x.highs[i]);
  const double unseen = unseen_share * x.doubt() * median_above_zero(peaks);
  const double deepest = deepest_fall * std::ranges::max(peaks);
  std::vector<Extent> extents;
  for (size_t i = 0; i < x.size(); ++i) {
    const double fall =
        tensor.unbounded != nullptr ? std::min<double>(-tensor.unbounded->lows[i], deepest) : 0;
    extents.push_back({x.lows[i] < 0 ? x.lows[i] - unseen : 0,
                       std::max<double>(x.highs[i], unseen_rise * x.doubt() * fall) + unseen});
  }
  return extents;
}

class Prediction {
 public:
  Prediction(std::span<const ScaledTensor> tensors, size_t width, const Gains& gains)
      : tensors_(tensors), peaks_(width), gains_(width), ceilings_(width, widest_spread) {
    for (const ScaledTensor& tensor : tensors) {
      const std::vector<Extent>& extents = extents_.emplace_back(extents_of(tensor));
      for (size_t i = 0; i < extents.size(); ++i) {
        const size_t channel = tensor.channels[i];
        gains_[channel] += tensor.gains[i];
        peaks_[channel] = std::max({peaks_[channel], -extents[i].low, extents[i].high});
        ceilings_[channel] = std::clamp(tensor.bound / extents[i].high, 1.0, ceilings_[channel]);
      }
      for (const Node* product : tensor.readers) {
        readers_.emplace_back(*product, tensor, gains.of_sums(*product));
      }
    }
    const double usual = median_above_zero(gains_);
    for (double& gain : gains_) gain = gain / usual + 1.0 / 16;
  }

  /// The widest channel keeps its scale, and no other outgrows it.
  std::vector<double> candidate(double of_ranges, double of_gains, bool is_bounded) const {
    const size_t widest = std::ranges::max_element(peaks_) - peaks_.begin();
    std::vector<double> scales(peaks_.size(), 1);
    for (size_t i = 0; i < scales.size(); ++i) {
      if (peaks_[i] == 0) continue;
      const double room = peaks_[widest] / peaks_[i];
      scales[i] =
          std::clamp(std::pow(room, of_ranges) * std::pow(gains_[i] / gains_[widest], of_gains / 2),
                     is_bounded ? 1 : 1 / widest_spread, std::min(ceilings_[i], room));
    }
    return scales;
  }

  double error(std::span<const double> scales) const {
    double error = 0;
    for (size_t index = 0; index < tensors_.size(); ++index) {
      const ScaledTensor& tensor = tensors_[index];
      Extent all = {};
      double gain = 0;
      for (size_t i = 0; i < tensor.channels.size(); ++i) {
        const double scale = scales[tensor.channels[i]];
        const auto [low, high] = extents_[index][i];
        all = {std::min(all.low, scale * low), std::max(all.high, scale * high)};
        gain += tensor.gains[i] / square(scale);
      }
      error += std::pow(weight_of_deep_noise, tensor.statistics->doubt()) * tensor.noise *
               square((all.high - all.low) / 255) / 12 * gain;
    }
    for (const Reader& reader : readers_) error += reader.rounding_error(scales);
    return error;
  }

 private:
  std::span<const ScaledTensor> tensors_;
  std::vector<std::vector<Extent>> extents_;
  std::vector<Reader> readers_;
  /// These three are over all tensors, by the index of a factor.
  std::vector<double> peaks_;
  std::vector<double> gains_;
  std::vector<double> ceilings_;
};

}  // namespace

std::vector<float> choose_scales(std::span<const ScaledTensor> tensors, size_t width,
                                 const Gains& gains, const ScaleDemands& demands) {
  const Prediction prediction(tensors, width, gains);
  double least = prediction.error(std::vector<double>(width, 1)) / demands.least_gain;
  std::vector<float> best;
  for (const double of_ranges : {0.0, 0.25, 0.5, 0.625, 0.75, 0.875, 1.0}) {
    for (const double of_gains : {0.0, 0.125, 0.25, 0.5}) {
      const std::vector<double> scales =
          prediction.candidate(of_ranges, of_gains, demands.is_bounded);
      const double error = prediction.error(scales);
      if (!(error < least)) continue;
      least = error;
      best.assign(scales.begin(), scales.end());
    }
  }
  return best;
}

}  // namespace pith::calibrate

#include "tools/calibrate/channel_scales.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "optimizer/rules/products.h"

namespace pith::calibrate {
namespace {

/// A channel that the samples hardly woke may have this share of the usual range on other inputs.
constexpr double unseen_share = 0.25;
constexpr double most_alpha = 0.25;
constexpr double widest_spread = 256;

double square(double x) { return x * x; }

double median_above_zero(std::vector<double> values) {
  std::erase(values, 0);
  if (values.empty()) return 1;
  std::ranges::nth_element(values, values.begin() + std::ssize(values) / 2);
  return values[values.size() / 2];
}

/// Some rows of a product's weights, which stand for all. Errors are relative to the results.
class Reader {
 public:
  Reader(const Node& product, const ScaledTensor& input) : channels_(input.channels) {
    const ChannelStatistics& x = *input.statistics;
    for (size_t channel = 0; channel < x.size(); ++channel) {
      // The bias makes up for most of what the mean meets.
      powers_.push_back(x.mean_square(channel) - 0.75 * square(x.mean(channel)));
    }
    const Constant& weights = *product.input(1).constant();
    const int64_t count = weights.shape()[0];
    std::vector<float> buffer(weights.count() / count);
    taps_ = static_cast<double>(std::ssize(buffer) / weights.shape().back());
    const int64_t step = groups_of(product) > 1 ? 1 : count / most_rows + 1;
    for (int64_t index = 0; index < count; index += step) {
      const auto width = static_cast<size_t>(weights.shape().back());
      Row& row = rows_.emplace_back(index / (count / groups_of(product)) * width, width);
      for_each_weight(weights, groups_of(product), index * std::ssize(buffer), buffer,
                      [&](float weight, int64_t, size_t channel) {
                        float& peak = row.peaks[channel - row.first];
                        peak = std::max(peak, std::abs(weight));
                        row.squares[channel - row.first] += weight * weight;
                        row.signal += square(weight) * powers_[channel];
                      });
    }
    double all = 0;
    for (const Row& row : rows_) all += row.signal;
    for (Row& row : rows_) row.weight = all > 0 ? 1 / (row.signal * std::ssize(rows_) + all) : 0;
  }

  /// Adds the error that noise of variance 1 in each channel causes.
  void add_gains(std::span<double> gains) const {
    for (const Row& row : rows_) {
      for (size_t i = 0; i < row.squares.size(); ++i) {
        gains[channels_[row.first + i]] += row.weight * row.squares[i];
      }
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
      error += row.weight * square(peak / 127) / 12 * power * taps_;
    }
    return error;
  }

 private:
  static constexpr int64_t most_rows = 128;

  struct Row {
    Row(size_t first, size_t width) : first(first), peaks(width), squares(width) {}

    size_t first;
    /// These are over the taps of each input channel from `first` on.
    std::vector<float> peaks;
    std::vector<float> squares;
    double signal = 0;
    double weight = 0;
  };

  std::span<const size_t> channels_;
  std::vector<double> powers_;
  std::vector<Row> rows_;
  double taps_;
};

class Prediction {
 public:
  Prediction(std::span<const ScaledTensor> tensors, size_t width)
      : tensors_(tensors), peaks_(width), gains_(width) {
    for (const ScaledTensor& tensor : tensors) {
      for (size_t i = 0; i < tensor.channels.size(); ++i) {
        double& peak = peaks_[tensor.channels[i]];
        peak = std::max<double>({peak, -tensor.statistics->lows[i], tensor.statistics->highs[i]});
      }
      for (const Node* product : tensor.readers) {
        readers_.emplace_back(*product, tensor).add_gains(gains_);
      }
    }
    // Floats that read a tensor may need any channel as much as the others, relative to its size.
    for (size_t i = 0; readers_.empty() && i < width; ++i) gains_[i] = 1;
    const double unseen = unseen_share * median_above_zero(peaks_);
    for (double& peak : peaks_) peak += unseen;
    usual_gain_ = median_above_zero(gains_);
  }

  std::vector<double> candidate(double of_ranges, double of_weights, bool is_bounded) const {
    const size_t widest = std::ranges::max_element(peaks_) - peaks_.begin();
    const auto raw = [&](size_t i) {
      return std::pow(peaks_[i], -of_ranges) *
             std::pow(gains_[i] + usual_gain_ / 16, of_weights / 2);
    };
    std::vector<double> scales(peaks_.size());
    for (size_t i = 0; i < scales.size(); ++i) {
      scales[i] = std::clamp(raw(i) / raw(widest), is_bounded ? 1 : 1 / widest_spread,
                             std::min(widest_spread, peaks_[widest] / peaks_[i]));
    }
    return scales;
  }

  double error(std::span<const double> scales) const {
    double error = 0;
    for (const ScaledTensor& tensor : tensors_) {
      double low = 0;
      double high = 0;
      double gain = 0;
      for (size_t i = 0; i < tensor.channels.size(); ++i) {
        const size_t channel = tensor.channels[i];
        low = std::min(low, scales[channel] * tensor.statistics->lows[i]);
        high = std::max(high, scales[channel] * tensor.statistics->highs[i]);
        gain += gains_[channel] / square(scales[channel]);
      }
      error += tensor.noise * square((high - low) / 255) / 12 * gain;
    }
    // On average, a tensor comes before half of its group's readers.
    const auto count = static_cast<double>(tensors_.size());
    error *= (count + 1) / (2 * count);
    for (const Reader& reader : readers_) error += reader.rounding_error(scales);
    return error;
  }

 private:
  std::span<const ScaledTensor> tensors_;
  std::vector<Reader> readers_;
  std::vector<double> peaks_;
  std::vector<double> gains_;
  double usual_gain_;
};

}  // namespace

std::vector<float> choose_scales(std::span<const ScaledTensor> tensors, size_t width,
                                 const ScaleDemands& demands) {
  const Prediction prediction(tensors, width);
  double least = prediction.error(std::vector<double>(width, 1)) / demands.least_gain;
  std::vector<float> best;
  for (const double of_ranges : {0.0, 0.25, 0.5, 0.75, 1.0}) {
    if (of_ranges > most_alpha) continue;
    for (const double of_weights : {0.0, 0.25, 0.5}) {
      const std::vector<double> scales =
          prediction.candidate(of_ranges, of_weights, demands.is_bounded);
      const double error = prediction.error(scales);
      if (!(error < least)) continue;
      least = error;
      best.assign(scales.begin(), scales.end());
    }
  }
  return best;
}

}  // namespace pith::calibrate

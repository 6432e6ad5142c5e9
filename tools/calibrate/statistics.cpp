#include "tools/calibrate/statistics.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

namespace pith::calibrate {
namespace {

using Lanes = float __attribute__((vector_size(16)));
constexpr size_t lanes = 4;

/// Loads up to four values, with zeros after them.
Lanes load(const float* values, size_t count) {
  Lanes x{};
  count >= lanes ? std::memcpy(&x, values, sizeof x)
                 : std::memcpy(&x, values, count * sizeof *values);
  return x;
}

struct Extremes {
  void add(Lanes x) {
    low = x < low ? x : low;
    high = x > high ? x : high;
  }
  ValueRange range() const {
    return {std::min({low[0], low[1], low[2], low[3]}),
            std::max({high[0], high[1], high[2], high[3]})};
  }

  Lanes low{};
  Lanes high{};
};

ValueRange extremes_of(std::span<const float> values) {
  Extremes extremes;
  for (size_t i = 0; i < values.size(); i += lanes)
    extremes.add(load(&values[i], values.size() - i));
  return extremes.range();
}

}  // namespace

void Magnitudes::add(std::span<const float> values) {
  Magnitudes all = *this;
  for (const double value : values) {
    if (value == 0 || !std::isfinite(value)) continue;
    all.largest = std::max(all.largest, std::abs(value));
    all.squares += value * value;
    ++all.count;
  }
  *this = all;
}

double Magnitudes::typical() const { return count > 0 ? std::sqrt(squares / count) : 0; }

void Excerpt::add(std::span<const float> values) {
  constexpr size_t most_kept = 4096;
  if (!elements.empty()) return;
  // The golden ratio falls into step with no number of channels.
  for (size_t i = 0; i < std::min(values.size(), most_kept); ++i) {
    const double place = std::fmod(static_cast<double>(i) * 0.6180339887498949, 1);
    const bool keeps_all = values.size() <= most_kept;
    elements.push_back(values[keeps_all ? i : static_cast<size_t>(place * values.size())]);
  }
}

double Excerpt::error_from(const Excerpt& expected) const {
  if (elements.size() != expected.elements.size()) return NAN;
  double gaps = 0;
  double squares = 0;
  for (size_t i = 0; i < elements.size(); ++i) {
    const double right = expected.elements[i];
    if (!std::isfinite(right)) continue;
    gaps += std::pow(elements[i] - right, 2);
    squares += right * right;
  }
  return gaps > 0 ? std::sqrt(gaps / squares) : 0;
}

void RowExcerpt::add(std::span<const float> values) {
  for (size_t first = 0; first < values.size(); first += width, ++seen) {
    // Each stretch of rows gives another of its own, so as to fall into step with no picture's
    // width.
    if (seen % stride != seen / stride * 40503 % stride) continue;
    elements.insert(elements.end(), &values[first], &values[first] + width);
  }
}

double median_above_zero(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !(value > 0); });
  if (values.empty()) return 1;
  std::ranges::nth_element(values, values.begin() + std::ssize(values) / 2);
  return values[values.size() / 2];
}

ChannelStatistics::ChannelStatistics(size_t channels)
    : lows(channels), highs(channels), sums_(channels), squares_(channels) {}

void ChannelStatistics::add(std::span<const float> values) {
  // Floats can sum a block of rows, which also stays in the cache.
  constexpr size_t block_rows = 32;
  const size_t width = size();
  for (size_t first = 0; first < values.size(); first += block_rows * width) {
    const std::span block =
        values.subspan(first, std::min(block_rows * width, values.size() - first));
    for (size_t channel = 0; channel < width; channel += lanes) {
      const size_t count = std::min(lanes, width - channel);
      Extremes extremes;
      Lanes sum{};
      Lanes square{};
      for (size_t i = channel; i < block.size(); i += width) {
        const Lanes x = load(&block[i], count);
        extremes.add(x);
        sum += x;
        square += x * x;
      }
      for (size_t lane = 0; lane < count; ++lane) {
        lows[channel + lane] = std::min<float>(lows[channel + lane], extremes.low[lane]);
        highs[channel + lane] = std::max<float>(highs[channel + lane], extremes.high[lane]);
        sums_[channel + lane] += sum[lane];
        squares_[channel + lane] += square[lane];
      }
    }
    for (size_t row = 0; row < block.size(); row += width) {
      const auto [low, high] = extremes_of(block.subspan(row, width));
      row_squares_ += (double{high} - low) * (double{high} - low);
      ++rows_;
    }
  }
}

bool ChannelStatistics::is_finite() const {
  return std::ranges::all_of(squares_, [](double x) { return std::isfinite(x); });
}

std::optional<ValueRange> ChannelStatistics::range() const {
  const ValueRange all = {std::ranges::min(lows), std::ranges::max(highs)};
  const float peak = std::max(-all.low, all.high);
  // Scaling and headroom leave such a range within a plan's bounds.
  constexpr float margin = 1e4;
  const bool is_usable =
      is_finite() && peak > Measurement::least * margin && peak < Measurement::largest / margin;
  return is_usable ? std::optional(all) : std::nullopt;
}

double ChannelStatistics::row_power() const {
  return std::accumulate(squares_.begin(), squares_.end(), 0.0) / rows_;
}

double ChannelStatistics::doubt() const {
  // Neighbouring positions are far from independent.
  constexpr double telling_rows = 4000;
  return std::sqrt(telling_rows / (telling_rows + rows_));
}

double ChannelStatistics::share_of_rows() const {
  return row_squares_ / rows_ /
         std::pow(double{std::ranges::max(highs)} - std::ranges::min(lows), 2);
}

double Histogram::mean_square() const {
  double squares = 0;
  double all = 0;
  for (int bin = 0; bin < bins; ++bin) {
    squares += counts[bin] * std::pow(edge(bin) + width_ / 2, 2);
    all += counts[bin];
  }
  return squares / all;
}

void Histogram::widen_to(float magnitude) {
  if (width_ == 0) width_ = std::ldexp(4.0 / bins, std::ilogb(magnitude));
  for (; edge(bins - 1) <= magnitude; width_ *= 2) {
    std::vector<double> merged(bins);
    for (int bin = 0; bin < bins; ++bin) merged[bins / 4 + bin / 2] += counts[bin];
    counts = std::move(merged);
  }
}

void Histogram::add(std::span<const float> values) {
  const auto [low, high] = extremes_of(values);
  const float peak = std::max(-low, high);
  if (peak < Measurement::least || peak > Measurement::largest) return;
  extremes = {std::min(extremes.low, low), std::max(extremes.high, high)};
  widen_to(peak);
  const auto inverse = static_cast<float>(1 / width_);
  // Zeros and NaNs go to several spare bins, since adding to one again and again is slow.
  using Places = int32_t __attribute__((vector_size(16)));
  constexpr Places spare = {bins, bins + 1, bins + 2, bins + 3};
  counts.resize(bins + lanes);
  double* const tally = counts.data();
  const size_t width = weights.empty() ? values.size() : weights.size();
  for (size_t row = 0; row + width <= values.size(); row += width) {
    for (size_t i = 0; i < width; i += lanes) {
      const Lanes x = load(&values[row + i], width - i);
      const Lanes weight = weights.empty() ? Lanes{} + 1 : load(&weights[i], width - i);
      const Places is_counted = (x < 0) | (x > 0);
      const Lanes place = (is_counted ? x : 0) * inverse + middle;
      const Places places = is_counted ? __builtin_convertvector(place, Places) : spare;
      tally[places[0]] += weight[0];
      tally[places[1]] += weight[1];
      tally[places[2]] += weight[2];
      tally[places[3]] += weight[3];
    }
  }
  counts.resize(bins);
}

}  // namespace pith::calibrate

// What calibration keeps of a tensor's values. None of it grows with the number of samples.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "converter/integers/options.h"

namespace pith::calibrate {

/// The magnitudes of a value's finite elements other than zero, over all runs.
struct Magnitudes {
  void add(std::span<const float> values);
  /// Returns their root mean square.
  double typical() const;

  double largest = 0;
  double squares = 0;
  int64_t count = 0;
};

/// Evenly spread elements from the first time that a value was computed.
struct Excerpt {
  void add(std::span<const float> values);
  /// Returns the norm of the difference, relative to that of `expected`.
  double error_from(const Excerpt& expected) const;

  std::vector<float> elements;
};

/// Some hundreds of a tensor's rows, which are spread evenly over all that it has had.
struct RowExcerpt {
  void add(std::span<const float> values);

  size_t width;
  /// One row in so many is kept.
  size_t stride;
  size_t seen = 0;
  std::vector<float> elements = {};
};

/// Returns 1 if all are 0.
double median_above_zero(std::vector<double> values);

/// The extremes and moments of each entry of a tensor's last axis. The extremes include zero.
class ChannelStatistics {
 public:
  explicit ChannelStatistics(size_t channels);

  void add(std::span<const float> values);

  bool is_finite() const;
  /// Returns nothing if bytes cannot hold the tensor, or if nothing but zeros was seen of it.
  std::optional<ValueRange> range() const;
  /// Returns the mean square of a row's range, over the square of the whole tensor's.
  double share_of_rows() const;

  /// Returns from 0 to 1 how little the rows so far tell of the extremes that other inputs give.
  double doubt() const;

  size_t size() const { return lows.size(); }
  double rows() const { return rows_; }
  /// Returns the sum of the channels' mean squares.
  double row_power() const;
  double elements() const { return rows_ * static_cast<double>(size()); }
  double mean(size_t channel) const { return sums_[channel] / rows_; }
  double mean_square(size_t channel) const { return squares_[channel] / rows_; }

  std::vector<float> lows;
  std::vector<float> highs;

 private:
  std::vector<double> sums_;
  std::vector<double> squares_;
  double row_squares_ = 0;
  double rows_ = 0;
};

/// Counts finite values in equal bins around zero, which widen as needed. It leaves out exact
/// zeros, since any range holds those.
class Histogram {
 public:
  static constexpr int bins = 4096;
  /// It is the bin that starts at zero.
  static constexpr int middle = bins / 2;

  void add(std::span<const float> values);

  bool is_empty() const { return width_ == 0; }
  double mean_square() const;
  /// Returns where a bin starts. The last one ends where that of the index `bins` would.
  double edge(int bin) const { return (bin - middle) * width_; }

  /// How much a value of each channel counts. All count 1 if it is empty.
  std::vector<float> weights;
  std::vector<double> counts = std::vector<double>(bins);
  ValueRange extremes;

 private:
  void widen_to(float magnitude);

  double width_ = 0;
};

}  // namespace pith::calibrate

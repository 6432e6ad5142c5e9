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

/// The extremes and moments of each entry of a tensor's last axis. The extremes include zero.
class ChannelStatistics {
 public:
  explicit ChannelStatistics(size_t channels);

  void add(std::span<const float> values);

  /// Returns nothing if bytes cannot hold the tensor, or if nothing but zeros was seen of it.
  std::optional<ValueRange> range() const;
  /// Returns the mean square of a row's range, over the square of the whole tensor's.
  double share_of_rows() const;

  size_t size() const { return lows.size(); }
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

  void add(std::span<const float> values);

  bool is_empty() const { return width_ == 0; }
  double mean_square() const;
  /// Returns where a bin starts. The last one ends where that of the index `bins` would.
  double edge(int bin) const { return (bin - bins / 2) * width_; }

  std::vector<int64_t> counts = std::vector<int64_t>(bins);
  ValueRange extremes;

 private:
  void widen_to(float magnitude);

  double width_ = 0;
};

}  // namespace pith::calibrate

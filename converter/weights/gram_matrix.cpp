#include "converter/weights/gram_matrix.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "converter/weights/panel_matrix.h"
#include "runtime_stub/simd/microkernels.h"

namespace pith {
namespace {

/// So many rows make one product worth its preparation.
constexpr int64_t batch_rows = 240;
/// The sums of the squares of larger values could overflow.
constexpr float largest_input = 1e14F;

/// Scales down the rows that are far longer than nearly all others, and than the mean of earlier
/// ones. To make up for its error in one spike, a layer would else give up all other inputs.
void tame_spikes(std::span<float> rows, int64_t width, double earlier_power) {
  constexpr double most_length = 16;
  std::vector<double> powers;
  for (size_t first = 0; first < rows.size(); first += width) {
    const std::span row = rows.subspan(first, width);
    powers.push_back(std::inner_product(row.begin(), row.end(), row.begin(), 0.0));
  }
  std::vector<double> sorted = powers;
  std::ranges::sort(sorted);
  const size_t usual_rows = sorted.size() * 9 / 10;
  const double usual = std::max(usual_rows > 0 ? sorted[usual_rows - 1] : 0, earlier_power);
  const double most = most_length * most_length * usual;
  for (size_t i = 0; i < powers.size() && usual > 0; ++i) {
    if (powers[i] <= most) continue;
    const auto factor = static_cast<float>(std::sqrt(most / powers[i]));
    for (float& x : rows.subspan(i * width, width)) x *= factor;
  }
}

}  // namespace

GramMatrix::GramMatrix(int64_t width) : width_(width), totals_(width) {
  for (int64_t top = 0; top < width; top += strip_rows) {
    strips_.emplace_back(std::min(strip_rows, width - top) * strip_width(top));
  }
}

uint64_t GramMatrix::bytes_for(int64_t width) {
  return width * (width / 2 + strip_rows) * sizeof(float);
}

void GramMatrix::add(std::span<const float> row) {
  int32_t largest = 0;
  for (const float x : row) largest = std::max(largest, std::bit_cast<int32_t>(x) & INT32_MAX);
  if (largest == 0 || largest > std::bit_cast<int32_t>(largest_input)) return;
  waiting_.insert(waiting_.end(), row.begin(), row.end());
  if (std::ssize(waiting_) == batch_rows * width_) sum_waiting();
}

void GramMatrix::settle(int64_t least_rows) {
  if (std::ssize(waiting_) >= least_rows * width_) sum_waiting();
  waiting_.shrink_to_fit();
}

void GramMatrix::centre() {
  // What stays on the diagonal outweighs the sums' rounding, which could make a variance negative.
  constexpr double share_of_squares = 0.9999;
  for (int64_t i = 0; i < width_ && rows_ > 0; ++i) {
    float* const row = &strips_[i / strip_rows][i % strip_rows * strip_width(i)];
    const double mean = totals_[i] / static_cast<double>(rows_);
    for (int64_t j = 0; j < i; ++j) row[j] -= static_cast<float>(mean * totals_[j]);
    row[i] -= static_cast<float>(share_of_squares * mean * totals_[i]);
  }
}

void GramMatrix::sum_waiting() {
  static const auto transpose = runtime::simd::transpose[runtime::detect_cpu_features()];
  const int64_t count = std::ssize(waiting_) / width_;
  double power = 0;
  for (int64_t i = 0; i < width_ && rows_ > 0; ++i) power += at(i, i) / static_cast<double>(rows_);
  tame_spikes(waiting_, width_, power);
  std::vector<float> columns(waiting_.size());
  transpose(waiting_.data(), width_, columns.data(), count, count, width_);
  PanelMatrix panels(width_, count);
  for (int64_t row = 0; row < count; ++row) {
    for (int64_t i = 0; i < width_; i += panel_rows) {
      std::copy_n(&waiting_[row * width_ + i], std::min(panel_rows, width_ - i),
                  &panels.at(i, row));
    }
  }
  for (int64_t top = 0; top < width_; top += strip_rows) {
    const int64_t bottom = std::min(top + strip_rows, width_);
    panels.add_product({&columns[top * count], count},
                       {strips_[top / strip_rows].data(), strip_width(top)}, bottom - top, bottom,
                       count);
  }
  for (int64_t i = 0; i < width_; ++i) {
    const std::span column = std::span(columns).subspan(i * count, count);
    totals_[i] += std::accumulate(column.begin(), column.end(), 0.0F);
  }
  rows_ += count;
  waiting_.clear();
}

}  // namespace pith

#include "converter/weights/feedback.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>

#include "converter/weights/panel_matrix.h"

namespace pith {
namespace {

/// Other inputs are never quite like the samples, however many those are.
constexpr double least_shrinkage = 0.02;
/// Even a few rows share something, and making up along few directions costs little.
constexpr double most_shrinkage = 0.9;
/// An error that neighbouring positions share is not averaged out by later layers. So a window's
/// taps count as more alike than the samples show.
constexpr double least_shrinkage_in_window = 0.15;
constexpr float correlation_of_taps = 0.8F;
/// Every input is taken to have at least this share of a usual one's power.
constexpr double least_power = 0.25;
constexpr double least_power_in_table = 0.5;
/// Making up for errors adds to them, for inputs that are unlike the samples. The inputs' unequal
/// sizes may raise the weights' own squared errors by at most this factor.
constexpr double most_growth = 2;

/// Returns each input's sum of squares, raised by what the samples may have missed of it.
std::vector<double> cautious_powers(const GramMatrix& gram, double rows, bool is_table) {
  std::vector<double> powers(gram.width());
  for (int64_t i = 0; i < gram.width(); ++i) powers[i] = gram.at(i, i);
  // A few inputs of a transformer are a thousand times the others, so the mean says nothing.
  std::vector<double> live = powers;
  std::erase(live, 0.0);
  const auto middle = live.begin() + std::ssize(live) / 2;
  std::ranges::nth_element(live, middle);
  const double usual = live.empty() ? 1 : *middle;
  const double added = usual * ((is_table ? least_power_in_table : least_power) + 8 / rows);
  for (double& power : powers) power += added;
  return powers;
}

/// Returns the share of each correlation to drop. It counts as half a row of doubt for each input,
/// or as the share that chance alone explains (Ledoit and Wolf), whichever is more.
double shrinkage_for(double rows, double width, double squared_correlations) {
  const double by_count = width / (width + 2 * rows);
  const double by_chance = width * (width - 1) / 2 / rows / (squared_correlations + 1e-30);
  return std::min(std::max(by_count, by_chance), most_shrinkage);
}

/// Replaces the lower triangle of A by C, where A = C Cᵀ. No eigenvalue may be below `least`.
void factorize(std::span<float> matrix, int64_t width, float least) {
  PanelMatrix negated(panel_rows, width);
  for (int64_t left = 0; left < width; left += panel_rows) {
    const int64_t count = std::min(panel_rows, width - left);
    float* const rows = &matrix[left * width];
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t k = 0; k < left; ++k) negated.at(i, k) = -rows[i * width + k];
    }
    negated.add_product({rows, width}, {rows + left, width}, width - left, count, left);
    for (int64_t j = 0; j < count; ++j) {
      float* const pivots = rows + j * width + left;
      const auto reduced = [&](const float* row) {
        return row[j] - std::inner_product(row, row + j, pivots, 0.0F);
      };
      pivots[j] = std::sqrt(std::max(reduced(pivots), least));
      for (int64_t i = j + 1; i < width - left; ++i) {
        float* const row = rows + i * width + left;
        row[j] = reduced(row) / pivots[j];
      }
    }
  }
}

/// Returns by what factor a feedback raises the weights' squared errors, from a few trials in which
/// each rounding is off by 1 either way.
double growth_of(const Feedback& feedback) {
  constexpr size_t trials = 8;
  using Errors = std::array<float, trials>;
  const int64_t n = feedback.width();
  std::vector<Errors> errors(n);
  std::mt19937 random;  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  double squares = 0;
  for (int64_t k = 0; k < n; ++k) {
    Errors own;
    for (float& error : own) error = random() % 2 == 0 ? 1 : -1;
    for (int64_t j = 0; j < k; ++j) {
      for (size_t i = 0; i < trials; ++i) own[i] -= feedback.factors[k * n + j] * errors[j][i];
    }
    for (const double error : own) squares += error * error;
    errors[k] = own;
  }
  return squares / static_cast<double>(n * trials);
}

}  // namespace

Feedback::Feedback(const GramMatrix& gram, std::span<const int64_t> columns, Prior prior)
    : order(gram.width()), factors(width() * width()), importance(width()) {
  const int64_t n = width();
  const double rows = std::max(static_cast<double>(gram.rows()) * prior.presence, 1.0);
  const std::vector<double> powers = cautious_powers(gram, rows, prior.is_table);
  // The factorization goes from the column that is rounded last to the first.
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t column) { return powers[column]; });
  std::vector<double> sizes;
  for (const int64_t column : order) sizes.push_back(std::sqrt(powers[column]));

  std::vector<float> triangle(n * n);
  double squares = 0;
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0; j < i; ++j) {
      const double correlation = gram.at(order[i], order[j]) / (sizes[i] * sizes[j]);
      triangle[i * n + j] = static_cast<float>(correlation);
      squares += correlation * correlation;
    }
  }
  const auto shrinkage =
      static_cast<float>(std::max(shrinkage_for(rows, static_cast<double>(n), squares),
                                  prior.taps > 1 ? least_shrinkage_in_window : least_shrinkage));
  for (int64_t i = 0; i < n; ++i) {
    const int64_t first_tap = order[i] / prior.taps * prior.taps;
    for (int64_t j = 0; j < i; ++j) {
      const bool is_one_channel = first_tap <= order[j] && order[j] < first_tap + prior.taps;
      float& correlation = triangle[i * n + j];
      correlation += shrinkage * ((is_one_channel ? correlation_of_taps : 0) - correlation);
    }
    triangle[i * n + i] = 1;
  }
  factorize(triangle, n, shrinkage * (1 - correlation_of_taps));

  // Sets the members as if no input were larger than this.
  const auto growth_up_to = [&](double largest) {
    for (int64_t k = 0; k < n; ++k) {
      const double pivot = std::min(sizes[k], largest) * triangle[k * n + k];
      importance[n - 1 - k] = static_cast<float>(pivot * pivot);
      for (int64_t j = k + 1; j < n; ++j) {
        factors[(n - 1 - k) * n + n - 1 - j] =
            static_cast<float>(std::min(sizes[j], largest) * triangle[j * n + k] / pivot);
      }
    }
    return growth_of(*this);
  };
  // Weak inputs make up for a strong one only by large moves, as the other bins of a spectrum would
  // for a tone's. So the strongest count as weaker, until the moves are bearable.
  if (!(growth_up_to(sizes.back()) <= most_growth)) {
    const double bearable = most_growth * growth_up_to(sizes.front());
    double largest = sizes.back();
    while (!(growth_up_to(largest) <= bearable) && largest > sizes.front()) largest /= 2;
  }
  std::ranges::reverse(order);
  for (int64_t& input : order) input = columns[input];
}

}  // namespace pith

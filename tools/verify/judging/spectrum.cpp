#include "tools/verify/judging/spectrum.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "optimizer/ir/folding.h"

namespace pith::verify {
namespace {

constexpr int64_t window = 1024;
constexpr int64_t hop = window / 4;
constexpr int64_t bins = window / 2 + 1;

using Spectrogram = std::vector<std::vector<double>>;

Spectrogram spectrogram_of(std::span<const double> samples) {
  const int64_t frames = std::max<int64_t>(std::ssize(samples) - window + hop - 1, 0) / hop + 1;
  std::vector<float> complex(frames * window * 2);
  for (int64_t i = 0; i < frames * window; ++i) {
    const int64_t at = i / window * hop + i % window;
    const double hann = 0.5 - 0.5 * std::cos(2 * std::numbers::pi * (i % window) / window);
    if (at < std::ssize(samples)) complex[2 * i] = static_cast<float>(hann * samples[at]);
  }
  const Constant framed = Constant::of({frames, window, 2}, complex);
  const std::vector<double> spectra =
      evaluate(Op::dft, {{"inverse", false}}, std::array{&framed}).value().front().reals();
  Spectrogram magnitudes(frames, std::vector<double>(bins));
  for (int64_t i = 0; i < frames * bins; ++i) {
    const int64_t at = 2 * (i / bins * window + i % bins);
    magnitudes[i / bins][i % bins] = std::hypot(spectra[at], spectra[at + 1]);
  }
  return magnitudes;
}

double squared_gap(const std::vector<double>& a, const std::vector<double>& b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0, std::plus(),
                               [](double x, double y) { return (x - y) * (x - y); });
}

/// Returns the least sum of squared gaps over the pairings that keep both in order and leave no
/// frame out. They stray from the diagonal by little more than the lengths demand.
double warped_gap(const Spectrogram& a, const Spectrogram& b) {
  const int64_t band = std::abs(std::ssize(a) - std::ssize(b)) + 4;
  std::vector<double> above(b.size() + 1, HUGE_VAL);
  above[0] = 0;
  for (int64_t i = 0; i < std::ssize(a); ++i) {
    std::vector<double> row(b.size() + 1, HUGE_VAL);
    for (int64_t j = std::max<int64_t>(i - band, 0); j < std::min(i + band, std::ssize(b)); ++j) {
      row[j + 1] = squared_gap(a[i], b[j]) + std::min({above[j], above[j + 1], row[j]});
    }
    above = std::move(row);
  }
  return above.back();
}

}  // namespace

std::optional<double> spectral_distance(const Constant& actual, const Constant& expected) {
  const Shape& shape = expected.shape();
  if (shape.empty() || expected.count() == 0 || actual.shape().size() != shape.size() ||
      !std::equal(shape.begin(), shape.end() - 1, actual.shape().begin()) ||
      std::abs(actual.shape().back() - shape.back()) > shape.back() / 10) {
    return std::nullopt;
  }
  const std::vector<double> a = actual.reals();
  const std::vector<double> b = expected.reals();
  const size_t rows = b.size() / shape.back();
  double gap = 0;
  double energy = 1e-100;
  for (size_t row = 0; row < rows; ++row) {
    const auto of_row = [&](std::span<const double> all) {
      return spectrogram_of(all.subspan(row * all.size() / rows, all.size() / rows));
    };
    const Spectrogram theirs = of_row(b);
    gap += warped_gap(of_row(a), theirs);
    for (const auto& frame : theirs) energy += squared_gap(frame, std::vector<double>(bins));
  }
  const double distance = std::sqrt(gap / energy);
  return std::isfinite(distance) ? std::optional(distance) : std::nullopt;
}

}  // namespace pith::verify

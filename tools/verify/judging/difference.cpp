#include "tools/verify/judging/difference.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "runtime_stub/base/size.h"
#include "tools/verify/judging/spectrum.h"

namespace pith::verify {
namespace {

using Reals = std::span<double>;

std::string type_of(const Constant& tensor) {
  return name_of(tensor.element()) + to_string(tensor.shape());
}

Shape position_of(size_t index, const Shape& shape) {
  Shape position = shape;
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
    position[axis] = static_cast<int64_t>(index % shape[axis]);
  }
  return position;
}

Difference compare_integers(const Constant& actual, const Constant& expected) {
  const std::vector<int64_t> a = actual.integers();
  const std::vector<int64_t> b = expected.integers();
  Difference difference;
  size_t unequal = 0;
  for (size_t i = 0; i < b.size(); ++i) {
    if (a[i] == b[i]) continue;
    if (unequal++ == 0) difference.first_unequal = inequality(actual, expected, i);
  }
  difference.numbers = difference.nonzeros = std::ssize(b);
  difference.nonzeros -= std::ranges::count(b, 0);
  difference.labels = {static_cast<double>(b.size() - unequal), static_cast<double>(b.size())};
  difference.equal_share = difference.labels.value().value_or(1);
  return difference;
}

std::vector<double> log_probabilities(Reals row, Meaning meaning) {
  constexpr double least_probability = 1e-12;
  std::vector<double> logs(row.begin(), row.end());
  if (meaning == Meaning::probabilities) {
    for (double& each : logs) each = std::log(std::max(each, least_probability));
  }
  const double largest = std::ranges::max(logs);
  double sum = 0;
  for (const double each : logs) sum += std::exp(each - largest);
  for (double& each : logs) each -= largest + std::log(sum);
  return logs;
}

void compare_rows(Reals a, Reals b, size_t width, Meaning meaning, Difference& difference) {
  for (size_t start = 0; start < b.size(); start += width) {
    const Reals ours = a.subspan(start, width);
    const Reals theirs = b.subspan(start, width);
    const std::vector<double> p = log_probabilities(theirs, meaning);
    const std::vector<double> q = log_probabilities(ours, meaning);
    const bool agree =
        std::ranges::max_element(p) - p.begin() == std::ranges::max_element(q) - q.begin();
    double kl = 0;
    for (size_t i = 0; i < width; ++i) kl += std::exp(p[i]) * (p[i] - q[i]);
    difference.top_1.merge({agree ? 1.0 : 0.0, 1});
    difference.kl.merge({std::max(kl, 0.0), 1});
  }
}

void centre_rows(Reals logits, size_t width) {
  for (size_t start = 0; start < logits.size(); start += width) {
    const Reals row = logits.subspan(start, width);
    const double mean = std::accumulate(row.begin(), row.end(), 0.0) / width;
    for (double& logit : row) logit -= mean;
  }
}

constexpr double tiny = 1e-100;

Difference compare_directions(Reals a, Reals b) {
  const auto dot = [](Reals x, Reals y) {
    return std::inner_product(x.begin(), x.end(), y.begin(), tiny);
  };
  const double aa = dot(a, a);
  const double ab = dot(a, b);
  const double bb = dot(b, b);
  return {.energy = std::max(aa - 2 * ab + bb, 0.0) / bb,
          .cosine = ab / std::sqrt(aa) / std::sqrt(bb)};
}

Difference compare_reals(const Constant& actual, const Constant& expected, Reading reading) {
  const Meaning meaning = reading.meaning;
  std::vector<double> a = actual.reals();
  std::vector<double> b = expected.reals();
  Difference difference;
  double largest = 0;
  double gap = 0;
  std::vector<size_t> others;
  for (size_t i = 0; i < b.size(); ++i) {
    if (std::isfinite(a[i]) && std::isfinite(b[i])) {
      largest = std::max(largest, std::abs(b[i]));
      gap = std::max(gap, std::abs(a[i] - b[i]));
      difference.nonzeros += b[i] != 0 ? 1 : 0;
    } else if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))) {
      others.push_back(i);
      // Softmax gives none of these any weight.
      a[i] = b[i] = -std::numeric_limits<float>::max();
    } else {
      return {.fault = inequality(actual, expected, i), .has_number_for_nan = std::isnan(b[i])};
    }
  }
  difference.numbers = std::ssize(b) - std::ssize(others);
  difference.error = gap / std::max(largest, tiny);

  const int64_t width = expected.shape().empty() ? 1 : expected.shape().back();
  const bool has_classes = meaning == Meaning::logits || meaning == Meaning::probabilities;
  if (has_classes && width > 1) compare_rows(a, b, width, meaning, difference);
  for (const size_t i : others) a[i] = b[i] = 0;
  if (meaning == Meaning::logits && width > 1) {
    if (reading.has_level) difference.merge(compare_directions(a, b));
    centre_rows(a, width);
    centre_rows(b, width);
  }
  difference.merge(compare_directions(a, b));
  return difference;
}

void take_least(std::optional<double>& figure, std::optional<double> other) {
  if (other) figure = std::min(*other, figure.value_or(*other));
}

}  // namespace

void Difference::merge(const Difference& other) {
  if (fault.empty()) fault = other.fault;
  if (first_unequal.empty()) first_unequal = other.first_unequal;
  has_number_for_nan |= other.has_number_for_nan;
  numbers += other.numbers;
  nonzeros += other.nonzeros;
  error = std::max(error, other.error);
  energy = std::max(energy, other.energy);
  take_least(cosine, other.cosine);
  take_least(equal_share, other.equal_share);
  for (Mean Difference::* mean :
       {&Difference::top_1, &Difference::kl, &Difference::labels, &Difference::matched}) {
    (this->*mean).merge(other.*mean);
  }
  spectral_distance = std::max(spectral_distance, other.spectral_distance);
}

double Difference::distance() const {
  return fault.empty() ? std::max(error, 1 - equal_share.value_or(1)) : HUGE_VAL;
}

Difference compare(const PortValue& actual, const PortValue& expected, Reading reading) {
  const auto unlike = [](const std::string& a, const std::string& b) {
    return Difference{.fault = fmt::format("it is {}, not {}", a, b)};
  };
  if (actual.tensors.size() != expected.tensors.size() || actual.present != expected.present) {
    return unlike(describe(actual), describe(expected));
  }
  Difference difference;
  for (size_t i = 0; i < expected.tensors.size(); ++i) {
    const Constant& a = actual.tensors[i];
    const Constant& b = expected.tensors[i];
    Difference part = type_of(a) != type_of(b)                      ? unlike(type_of(a), type_of(b))
                      : is_real(b.element()) || reading.has_amounts ? compare_reals(a, b, reading)
                                                                    : compare_integers(a, b);
    if (reading.meaning == Meaning::waveform) part.spectral_distance = spectral_distance(a, b);
    difference.merge(part);
  }
  return difference;
}

bool are_alike(const PortValue& a, const PortValue& b) {
  return std::ranges::equal(a.tensors, b.tensors, {}, type_of, type_of);
}

std::string inequality(const Constant& actual, const Constant& expected, int64_t index) {
  const auto text = [&](const Constant& tensor) {
    return is_real(tensor.element()) ? fmt::format("{:.6g}", tensor.real(index))
                                     : fmt::to_string(tensor.integer(index));
  };
  return fmt::format("at {} it is {}, not {}", to_string(position_of(index, expected.shape())),
                     text(actual), text(expected));
}

std::string describe(const PortValue& value) {
  if (!value.present) return "an empty optional";
  if (is_sequence(value.container)) return fmt::format("a sequence of {}", value.tensors.size());
  return type_of(value.tensors.front());
}

}  // namespace pith::verify

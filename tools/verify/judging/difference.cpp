#include "tools/verify/judging/difference.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "runtime_stub/base/size.h"
#include "tools/verify/judging/pieces.h"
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

/// The products of two vectors, summed piece by piece.
class Directions {
 public:
  void add(Reals a, Reals b) {
    aa_ = std::inner_product(a.begin(), a.end(), a.begin(), aa_);
    ab_ = std::inner_product(a.begin(), a.end(), b.begin(), ab_);
    bb_ = std::inner_product(b.begin(), b.end(), b.begin(), bb_);
  }

  Difference difference() const {
    return {.energy = std::max(aa_ - 2 * ab_ + bb_, 0.0) / bb_,
            .cosine = ab_ / std::sqrt(aa_) / std::sqrt(bb_)};
  }

 private:
  double aa_ = tiny;
  double ab_ = tiny;
  double bb_ = tiny;
};

Difference compare_reals(const Constant& actual, const Constant& expected, Reading reading) {
  const Meaning meaning = reading.meaning;
  const bool has_classes = meaning == Meaning::logits || meaning == Meaning::probabilities;
  const int64_t width = has_classes && !expected.shape().empty() ? expected.shape().back() : 1;
  const bool is_centred = meaning == Meaning::logits && width > 1;
  Difference difference;
  Directions as_they_are;
  Directions centred;
  double largest = 0;
  double gap = 0;
  for (Pieces piece(actual, expected, width); piece.next();) {
    const Reals a = piece.a;
    const Reals b = piece.b;
    std::vector<int64_t> others;
    for (int64_t i = 0; i < piece.count(); ++i) {
      if (std::isfinite(a[i]) && std::isfinite(b[i])) {
        largest = std::max(largest, std::abs(b[i]));
        gap = std::max(gap, std::abs(a[i] - b[i]));
        difference.nonzeros += b[i] != 0 ? 1 : 0;
      } else if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))) {
        others.push_back(i);
        // Softmax gives none of these any weight.
        a[i] = b[i] = -std::numeric_limits<float>::max();
      } else {
        return {.fault = inequality(actual, expected, piece.first + i),
                .has_number_for_nan = std::isnan(b[i])};
      }
    }
    difference.numbers += piece.count() - std::ssize(others);
    if (width > 1) compare_rows(a, b, width, meaning, difference);
    for (const int64_t i : others) a[i] = b[i] = 0;
    if (!is_centred || reading.has_level) as_they_are.add(a, b);
    if (!is_centred) continue;
    centre_rows(a, width);
    centre_rows(b, width);
    centred.add(a, b);
  }
  difference.error = gap / std::max(largest, tiny);
  if (!is_centred || reading.has_level) difference.merge(as_they_are.difference());
  if (is_centred) difference.merge(centred.difference());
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

#include "tools/verify/difference.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime_stub/base/size.h"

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

std::string inequality(size_t index, const Shape& shape, auto actual, auto expected) {
  return fmt::format("at {} it is {}, not {}", to_string(position_of(index, shape)), actual,
                     expected);
}

Difference compare_integers(const Constant& actual, const Constant& expected) {
  const std::vector<int64_t> a = actual.integers();
  const std::vector<int64_t> b = expected.integers();
  Difference difference;
  size_t unequal = 0;
  for (size_t i = 0; i < b.size(); ++i) {
    if (a[i] == b[i]) continue;
    if (unequal++ == 0) difference.first_unequal = inequality(i, expected.shape(), a[i], b[i]);
  }
  difference.equal_share = 1 - static_cast<double>(unequal) / std::max<size_t>(b.size(), 1);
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

/// Leaves logits centred.
void compare_rows(Reals a, Reals b, size_t width, Meaning meaning, Difference& difference) {
  for (size_t start = 0; start < b.size(); start += width) {
    const Reals ours = a.subspan(start, width);
    const Reals theirs = b.subspan(start, width);
    const std::vector<double> p = log_probabilities(theirs, meaning);
    const std::vector<double> q = log_probabilities(ours, meaning);
    Difference row = {.rows = 1};
    row.top_1 = std::ranges::max_element(p) - p.begin() == std::ranges::max_element(q) - q.begin();
    for (size_t i = 0; i < width; ++i) row.kl += std::exp(p[i]) * (p[i] - q[i]);
    difference.merge(row);
    if (meaning != Meaning::logits) continue;
    for (const Reals each : {ours, theirs}) {
      const double mean = std::accumulate(each.begin(), each.end(), 0.0) / width;
      for (double& logit : each) logit -= mean;
    }
  }
}

Difference compare_reals(const Constant& actual, const Constant& expected, Meaning meaning) {
  std::vector<double> a = actual.reals();
  std::vector<double> b = expected.reals();
  Difference difference;
  double largest = 0;
  for (size_t i = 0; i < b.size(); ++i) {
    if (!std::isfinite(a[i]) || !std::isfinite(b[i])) {
      if (a[i] != b[i] && !(std::isnan(a[i]) && std::isnan(b[i]))) {
        return {.fault = inequality(i, expected.shape(), a[i], b[i])};
      }
      a[i] = b[i] = 0;
    }
    largest = std::max(largest, std::abs(b[i]));
    difference.gap = std::max(difference.gap, std::abs(a[i] - b[i]));
  }
  constexpr double tiny = 1e-30;
  difference.error = difference.gap / std::max(largest, tiny);

  if (meaning != Meaning::plain && !expected.shape().empty() && expected.shape().back() > 1) {
    compare_rows(a, b, expected.shape().back(), meaning, difference);
  }
  const auto dot = [](Reals x, Reals y) {
    return std::inner_product(x.begin(), x.end(), y.begin(), tiny);
  };
  const double aa = dot(a, a);
  const double ab = dot(a, b);
  const double bb = dot(b, b);
  difference.cosine = ab / std::sqrt(aa) / std::sqrt(bb);
  difference.energy = std::max(aa - 2 * ab + bb, 0.0) / bb;
  return difference;
}

void take_least(std::optional<double>& figure, std::optional<double> other) {
  if (other) figure = std::min(*other, figure.value_or(*other));
}

}  // namespace

void Difference::merge(const Difference& other) {
  if (fault.empty()) fault = other.fault;
  if (first_unequal.empty()) first_unequal = other.first_unequal;
  gap = std::max(gap, other.gap);
  error = std::max(error, other.error);
  energy = std::max(energy, other.energy);
  take_least(cosine, other.cosine);
  take_least(equal_share, other.equal_share);
  if (other.rows == 0) return;
  rows += other.rows;
  const double share = static_cast<double>(other.rows) / rows;
  top_1 = std::lerp(top_1, other.top_1, share);
  kl = std::lerp(kl, other.kl, share);
}

Difference compare(const PortValue& actual, const PortValue& expected, Meaning meaning) {
  const auto unlike = [](const std::string& a, const std::string& b) {
    return Difference{.fault = fmt::format("it is {}, not {}", a, b)};
  };
  if (describe(actual) != describe(expected)) return unlike(describe(actual), describe(expected));
  Difference difference;
  for (size_t i = 0; i < expected.tensors.size(); ++i) {
    const Constant& a = actual.tensors[i];
    const Constant& b = expected.tensors[i];
    if (type_of(a) != type_of(b)) return unlike(type_of(a), type_of(b));
    difference.merge(is_real(b.element()) ? compare_reals(a, b, meaning) : compare_integers(a, b));
  }
  return difference;
}

bool Bounds::admit(const Difference& difference) const {
  if (!difference.fault.empty()) return false;
  const double equal_share = difference.equal_share.value_or(1);
  const bool is_close =
      !tolerance || difference.error <= *tolerance || difference.gap <= negligible_gap;
  const bool is_aligned =
      !min_cosine || std::min(difference.cosine.value_or(1), equal_share) >= *min_cosine;
  // A cosine is blind to scale. Vectors of one length would have half of this energy.
  const bool is_to_scale = !min_cosine || difference.energy <= 4 * (1 - *min_cosine) + 1e-12;
  return is_close && is_aligned && is_to_scale && (!tolerance || equal_share == 1);
}

std::string describe(const PortValue& value) {
  if (!value.present) return "an empty optional";
  if (is_sequence(value.container)) return fmt::format("a sequence of {}", value.tensors.size());
  return type_of(value.tensors.front());
}

}  // namespace pith::verify

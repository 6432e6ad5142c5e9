#include "tools/verify/judging/flips.h"

#include <algorithm>
#include <cmath>

namespace pith::verify {

void Flips::merge(const Flips& other) {
  count += other.count;
  chances += other.chances;
  upward += other.upward;
  outward += other.outward;
  far_squares += other.far_squares;
}

bool Flips::look_like_rounding() const {
  if (are_outweighed()) return true;
  // A kernel that rounds twice leans a little. The square roots are what chance adds.
  constexpr double most_drift = 0.1;
  const double drift = std::max(std::abs(upward), std::abs(outward));
  return count <= chances / 2.0 + std::sqrt(chances) &&
         drift <= most_drift * chances + 3 * std::sqrt(count);
}

Flips undo_flips(PortValue& actual, const PortValue& expected, std::span<const double> steps) {
  const double widest = std::ranges::max(steps);
  Flips flips;
  for (size_t t = 0; t < actual.tensors.size(); ++t) {
    Constant& tensor = actual.tensors[t];
    std::vector<double> a = tensor.reals();
    const std::vector<double> b = expected.tensors[t].reals();
    if (b.empty()) continue;
    const auto [least, most] = std::ranges::minmax(b);
    for (size_t i = 0; i < b.size(); ++i) {
      const double gap = a[i] - b[i];
      if (gap != 0 || (b[i] != 0 && b[i] != least && b[i] != most)) ++flips.chances;
      if (std::abs(gap) > 2.5 * widest) flips.far_squares += std::pow(gap / widest, 2);
      const auto is_gap = [&](double step) { return std::abs(std::abs(gap) - step) < step / 64; };
      if (std::ranges::none_of(steps, is_gap)) continue;
      ++flips.count;
      flips.upward += gap > 0 ? 1 : -1;
      flips.outward += std::abs(a[i]) > std::abs(b[i]) ? 1 : -1;
      a[i] = b[i];
    }
    tensor = is_real(tensor.element())
                 ? Constant::of_reals(tensor.element(), tensor.shape(), a)
                 : Constant::of_integers(tensor.element(), tensor.shape(),
                                         std::vector<int64_t>(a.begin(), a.end()));
  }
  return flips;
}

}  // namespace pith::verify

// Power series whose coefficients are worked out at compile time, and constants that go with them.
#pragma once

#include <array>
#include <cstddef>
#include <limits>

namespace pith::math {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// Is exact up to 22.
constexpr double factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }

template <size_t terms>
class Series {
 public:
  consteval explicit Series(double (*coefficient)(int power)) {
    for (size_t power = 0; power < terms; ++power) coefficients_[power] = coefficient(power);
  }

  /// Evaluates by Horner's rule in x * x, which has half as many steps that wait for each other.
  double operator()(double x) const {
    size_t power = terms - terms % 2;
    double sum = terms % 2 != 0 ? coefficients_.back() : 0;
#pragma GCC unroll 4
    for (; power > 2; power -= 2) {
      sum = sum * (x * x) + (coefficients_[power - 2] + coefficients_[power - 1] * x);
    }
    return coefficients_[0] + x * (coefficients_[1] + x * sum);
  }

 private:
  std::array<double, terms> coefficients_ = {};
};

}  // namespace pith::math

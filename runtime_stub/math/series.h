// Power series whose coefficients are worked out at compile time, and constants that go with them.
#pragma once

#include <array>
#include <cstddef>
#include <limits>

namespace pith::math {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// Exact up to 22.
constexpr double factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }

template <size_t terms>
class Series {
 public:
  consteval explicit Series(double (*coefficient)(int power)) {
    for (size_t power = 0; power < terms; ++power) coefficients_[power] = coefficient(power);
  }

  double operator()(double x) const {
    double sum = coefficients_[terms - 1];
    for (size_t power = terms - 1; power-- > 0;) sum = sum * x + coefficients_[power];
    return sum;
  }

 private:
  std::array<double, terms> coefficients_ = {};
};

}  // namespace pith::math

// Polynomials with integer coefficients over numbered variables: the normal form of symbolic sizes.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <vector>

namespace pith {

struct Term {
  /// Variables in descending order, repeated for powers. The constant term has none.
  std::vector<uint32_t> factors;
  int64_t coefficient = 0;

  auto operator<=>(const Term&) const = default;
};

/// Terms by descending degree, then descending factors. None has the coefficient 0.
using Polynomial = std::vector<Term>;

// Each gives nothing if a coefficient overflows.
std::optional<Polynomial> sum(const Polynomial& a, const Polynomial& b);
std::optional<Polynomial> product(const Polynomial& a, const Polynomial& b);
/// This one also gives nothing if there would be a remainder.
std::optional<Polynomial> quotient(Polynomial dividend, const Polynomial& divisor);

}  // namespace pith

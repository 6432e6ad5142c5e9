// IEEE 754 arithmetic on the bits of float64 numbers, as i64. Each result is rounded as a processor
// would round it, subnormals included. LiteRT's casts between i64 and f64 do the normalizing.
#pragma once

#include <utility>

#include "optimizer/ir/formula.h"

namespace pith::litert {

class SoftDouble {
 public:
  /// Takes a value of f64.
  explicit SoftDouble(const Formula& x);

  Formula is_nan() const;
  /// Returns an i64 that is ordered as the numbers are, with both zeros at 0. NaNs lie beyond the
  /// infinities.
  Formula rank() const;

  // These all return values of f64.

  Formula absolute() const;
  Formula negated() const;
  Formula sign() const;
  /// Takes `floor`, `ceil` or `round`.
  Formula whole(Op rounding) const;
  Formula plus(const SoftDouble& other) const;
  Formula times(const SoftDouble& other) const;
  Formula over(const SoftDouble& other) const;
  /// The result has the sign of this number.
  Formula remainder(const SoftDouble& other) const;
  Formula square_root() const;
  /// Multiplies by 2^octaves, which is an i64 of at most a few thousand.
  Formula scaled(const Formula& octaves) const;

  /// Returns an f64 from the root of 1/2 to that of 2, and the i64 that scales it to this number.
  /// That must be positive and finite.
  std::pair<Formula, Formula> split() const;

  /// Returns an i64 in whose order -0 is below +0, and every NaN is first or last.
  Formula key(bool nan_is_last) const;
  /// Returns the f64 of a key. The ends of the range, where reductions start, give infinities.
  static Formula of_key(const Formula& key);

 private:
  Formula is_zero() const;
  Formula is_infinite() const;

  Formula bits_;
  Formula is_negative_;
  /// These are the bits without the sign.
  Formula magnitude_;
};

}  // namespace pith::litert

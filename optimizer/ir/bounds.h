// What the way in which integers were computed shows of their size, for formats whose cheap or
// exact operators take only small ones. A tensor is taken to have fewer than 2^31 elements.
#pragma once

#include <cstdint>

#include "optimizer/ir/graph.h"

namespace pith {

/// The least and the greatest value that any element can have.
struct Bounds {
  /// Returns all that a type holds. For u64 and floats that is all of i64, and stands for more.
  static Bounds of(ElementType element);
  /// Floats have the bounds of their whole parts.
  static Bounds of(const Value& value);

  bool contains(int64_t number) const { return low <= number && number <= high; }
  bool within(Bounds other) const { return other.low <= low && high <= other.high; }
  bool fits(ElementType element) const { return within(of(element)); }
  /// Returns the greatest absolute value.
  double magnitude() const;

  int64_t low;
  int64_t high;
};

}  // namespace pith

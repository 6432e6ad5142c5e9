// Tells roundings that fell the other way from faults that are as small.
//
// An integer kernel promises its result only to within a step. But rounding leaves most values as
// they are and has no preferred direction, which a wrong bias or scale does not imitate.
#pragma once

#include <cstdint>
#include <span>

#include "converter/onnx/port_value.h"

namespace pith::verify {

/// Counts the values that are exactly one step from the expected ones.
struct Flips {
  void merge(const Flips& other);
  bool look_like_rounding() const;
  /// A flip in an early layer moves many values the same way, and some so far that these count for
  /// little.
  bool are_outweighed() const { return far_squares > count; }

  int64_t count = 0;
  /// The values that could have flipped, as those that a clamp holds could not.
  int64_t chances = 0;
  /// How many more went up than down, and how many more away from 0 than towards it.
  int64_t upward = 0;
  int64_t outward = 0;
  /// The squared gaps, in steps, of the values that are three steps off or more. Those need another
  /// excuse.
  double far_squares = 0;
};

/// Gives each flipped value the expected one. The two must be alike.
Flips undo_flips(PortValue& actual, const PortValue& expected, std::span<const double> steps);

}  // namespace pith::verify

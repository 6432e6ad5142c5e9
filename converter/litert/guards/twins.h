// A tensor's twin has one entry along some axes that may be empty, and is otherwise the tensor.
//
// Pads and crops take their amounts from the few operators that LiteRT evaluates while it
// allocates, so that an app still knows the outputs' shapes then.
#pragma once

#include <map>

#include "optimizer/ir/formula.h"

namespace pith::litert {

struct Twin {
  /// Pads the axes whose sizes `needs_entry` picks, with zeros.
  static Twin of(const Formula& x, FunctionRef<bool(Size)> needs_entry);

  /// Returns the true tensor, whose type the caller knows.
  Value& cropped(Builder& builder, const Type& type) const;

  Value* tensor;
  /// For each padded axis, an i32 vector of one element: 0 if the axis is truly empty, and else 1.
  std::map<size_t, Value*> presence = {};
};

/// Returns the least of 1 and an axis's entry in a vector of sizes, as an i32 vector of one
/// element.
Formula presence_of(const Formula& sizes, int64_t axis);

}  // namespace pith::litert

// A transposition, a slice or a broadcast of a constant, read piece by piece in bounded memory.
#pragma once

#include "optimizer/ir/constant.h"

namespace pith {

/// The element at some coordinates is the original's at `offset` + coordinates * `strides`.
struct Strided {
  /// Returns the layout of the constant as it is.
  static Strided whole(const Constant& original);

  /// Reads as `Constant::read` does.
  void read(int64_t first, int64_t count, void* destination) const;
  /// Whether it is all of the original, in the original's order.
  bool is_whole() const;

  Constant original;
  Shape shape;
  Shape strides;
  int64_t offset = 0;
};

}  // namespace pith

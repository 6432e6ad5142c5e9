// Reads two tensors side by side as doubles, of which a long text's logits would take gigabytes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "optimizer/ir/constant.h"

namespace pith::verify {

/// Holds one piece of each of two tensors of one size at a time.
class Pieces {
 public:
  /// A piece is whole rows of so many elements.
  Pieces(const Constant& a, const Constant& b, int64_t width = 1)
      : whole_a_(a), whole_b_(b), width_(width) {}

  /// Reads the next piece, unless none is left.
  bool next() {
    constexpr int64_t usual_count = 1 << 16;
    first += count();
    const int64_t left = whole_b_.count() - first;
    if (left <= 0) return false;
    const int64_t wanted = std::min((usual_count / width_ + 1) * width_, left);
    a = whole_a_.piece(first, wanted).reals();
    b = whole_b_.piece(first, wanted).reals();
    return true;
  }

  int64_t count() const { return std::ssize(b); }

  /// The index at which the piece starts.
  int64_t first = 0;
  std::vector<double> a;
  std::vector<double> b;

 private:
  Constant whole_a_;
  Constant whole_b_;
  int64_t width_;
};

}  // namespace pith::verify

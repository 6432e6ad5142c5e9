// Solves shape constraints for one unknown size, exactly.
//
// A constraint is made of sums, products, comparisons and divisions by numbers. Along sizes that
// are a suitable step apart, each value in it is therefore linear, piece by piece. The solver runs
// the constraint's program on such lines. A comparison ends the piece where its outcome would
// change, and a division that would leave a remainder lengthens the step. A product of two growing
// values, such as a square image's area, is bounded by its tangent. A piece about which nothing
// more is known holds one size.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "runtime_stub/base/function_ref.h"

namespace pith::runtime {

class SizeSet {
 public:
  /// Gives the size of an input's axis, or nothing for the unknown.
  using Given = FunctionRef<std::optional<int64_t>(size_t input, size_t axis)>;

  /// Has the sizes from `least` to `most`.
  SizeSet(int64_t least, int64_t most);

  /// Keeps the sizes that meet a constraint. Returns false, and changes nothing, if its program is
  /// malformed or overflows, or if the solution has thousands of pieces.
  bool restrict_to(std::span<const int64_t> program, Given given);

  /// These two return the nearest member from a size up, and from it down.
  std::optional<int64_t> at_least(int64_t size) const;
  std::optional<int64_t> at_most(int64_t size) const;
  /// Counts the members from `least` to `most` that are multiples of `unit`, which is 1 or
  /// `unit()`.
  int64_t count(int64_t least, int64_t most, int64_t unit = 1) const;
  /// Returns the least number whose multiples are all members, from the first member to the last.
  std::optional<int64_t> unit() const;

 private:
  /// The sizes from `first` to `last` that are `step_` apart.
  struct Progression {
    int64_t first;
    int64_t last;
  };

  int64_t step_ = 1;
  std::vector<Progression> progressions_;
};

}  // namespace pith::runtime

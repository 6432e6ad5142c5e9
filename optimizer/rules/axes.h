// Following axes through the operators that only rearrange them.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "optimizer/ir/builder.h"

namespace pith {

/// As in a transpose, entry i is the operand's axis that becomes axis i.
using Permutation = std::vector<int64_t>;

Permutation identity_permutation(size_t rank);
Permutation inverse(const Permutation& permutation);

/// This also composes permutations: `permuted(first, second)` transposes by each in turn.
template <class T>
std::vector<T> permuted(const std::vector<T>& entries, const Permutation& permutation) {
  std::vector<T> result;
  result.reserve(permutation.size());
  for (const int64_t axis : permutation) result.push_back(entries[axis]);
  return result;
}

/// Whether transposing this shape moves only axes of size 1, and so no data.
bool keeps_order(std::span<const Size> shape, const Permutation& permutation);

/// Whether the node is a reshape, squeeze or unsqueeze between known ranks.
bool is_reshape(const Node& node);

/// Whether only one operand reads the value's elements. Any number may read its shape.
bool has_one_reader(const Value& value);

/// A value as the end of a run of transposes and reshapes that nothing else reads.
class Rearranged {
 public:
  explicit Rearranged(Value& end);

  /// What the run starts from.
  Value& source() const { return *source_; }
  /// Returns the axis of the end that one of the source becomes, unless it is split or merged.
  std::optional<size_t> axis_at_end(size_t axis) const;
  /// Follows an axis the other way.
  std::optional<size_t> axis_at_source(size_t axis) const;

 private:
  Value* source_;
  /// The last comes first.
  std::vector<const Node*> steps_;
};

/// Gives `x` a shape of as many elements. Returns null if its sizes cannot be worked out.
Value* reshape_to(Builder& builder, Value& x, const std::vector<Size>& shape);

/// Returns what `constant_axes` does, or every axis if the operand is absent.
std::optional<std::vector<int64_t>> axes_or_all(const Value* axes, size_t rank);

/// The axes that a reduction works over, and how many elements make each of its results.
struct Reduced {
  /// Returns nothing unless both are known, and there are such elements.
  static std::optional<Reduced> by(const Node& reduction);

  /// Returns where an axis of the operand is in the result, unless it is reduced.
  std::optional<size_t> axis_in_result(size_t axis) const;

  std::vector<int64_t> axes;
  int64_t count;
  bool keeps_axes;
};

/// The amounts of a pad, for every axis.
struct PadAmounts {
  /// Returns nothing unless they are constants.
  static std::optional<PadAmounts> of(const Node& pad);

  bool crops() const;
  /// Returns all starts, then all ends.
  std::vector<int64_t> joined() const;

  std::vector<int64_t> before;
  std::vector<int64_t> after;
};

}  // namespace pith

// Steps through the positions of a shape, keeping an offset for each of a few strided tensors.
//
// Axes that every tensor crosses as one are merged, so a kernel takes the innermost one or two for
// its own loops, finds them as long as they can be, and walks the rest.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "runtime_stub/kernels/kernel.h"

namespace pith::runtime {

class Walker {
 public:
  /// One entry for each tensor, in whatever unit the caller likes.
  using Offsets = std::array<int64_t, 4>;
  using Visit = FunctionRef<void(const Offsets&)>;

  struct Axis {
    int64_t size = 1;
    Offsets strides = {};
  };

  /// Adds an axis inside all the earlier ones.
  void add_axis(int64_t size, const Offsets& strides);

  /// The outermost comes first. None has the size 1.
  std::span<const Axis> axes() const { return axes_; }
  Axis take_axis(size_t index);
  /// Returns an axis of size 1 if none is left.
  Axis take_innermost() { return axes_.empty() ? Axis() : take_axis(axes_.size() - 1); }

  int64_t count() const;
  /// Visits the positions from `begin` up to `end`, in row-major order.
  void walk(int64_t begin, int64_t end, Visit visit) const;
  void walk(Visit visit) const { walk(0, count(), visit); }

 private:
  InlineVector<Axis, 2 * limits::rank> axes_;
};

/// Returns the strides of a dense tensor whose elements are `unit` apart.
Shape strides_of(const Shape& shape, int64_t unit = 1);

/// Returns those of one that is broadcast to `rank` axes: 0 along any that it lacks or repeats.
Shape broadcast_strides(const Shape& shape, size_t rank, int64_t unit = 1);

/// Covers `count` items that each touch `elements`, on several threads only if that pays.
void share_out(KernelContext& context, int64_t count, int64_t elements, KernelContext::Task task);

/// A tensor seen as [outer, size, inner] about one of its axes, which may count from the end.
struct AroundAxis {
  AroundAxis(const Shape& shape, int64_t axis);

  size_t index;
  int64_t outer;
  int64_t size;
  int64_t inner;
};

}  // namespace pith::runtime

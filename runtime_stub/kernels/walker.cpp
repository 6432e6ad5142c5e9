#include "runtime_stub/kernels/walker.h"

namespace pith::runtime {
namespace {

void advance(Walker::Offsets& offsets, const Walker::Axis& axis, int64_t steps) {
  for (size_t i = 0; i < offsets.size(); ++i) offsets[i] += axis.strides[i] * steps;
}

}  // namespace

void Walker::add_axis(int64_t size, const Offsets& strides) {
  if (size == 1) return;
  const Axis axis{size, strides};
  Offsets span = {};
  advance(span, axis, size);
  if (!axes_.empty() && axes_.back().strides == span) {
    axes_.back() = {axes_.back().size * size, strides};
  } else {
    axes_.push_back(axis);
  }
}

Walker::Axis Walker::take_axis(size_t index) {
  const Axis axis = axes_[index];
  axes_.erase(index);
  return axis;
}

int64_t Walker::count() const {
  int64_t count = 1;
  for (const Axis& axis : axes_) count *= axis.size;
  return count;
}

void Walker::walk(int64_t begin, int64_t end, Visit visit) const {
  if (begin >= end) return;
  Offsets offsets = {};
  InlineVector<int64_t, 2 * limits::rank> position(axes_.size(), 0);
  int64_t rest = begin;
  for (size_t axis = axes_.size(); rest != 0 && axis-- > 0; rest /= axes_[axis].size) {
    position[axis] = rest % axes_[axis].size;
    advance(offsets, axes_[axis], position[axis]);
  }
  visit(offsets);
  for (int64_t item = begin + 1; item < end; ++item) {
    size_t axis = axes_.size() - 1;
    for (; ++position[axis] == axes_[axis].size; --axis) {
      position[axis] = 0;
      advance(offsets, axes_[axis], 1 - axes_[axis].size);
    }
    advance(offsets, axes_[axis], 1);
    visit(offsets);
  }
}

Shape strides_of(const Shape& shape, int64_t unit) {
  Shape strides(shape.size(), 0);
  for (size_t axis = shape.size(); axis-- > 0; unit *= shape[axis]) strides[axis] = unit;
  return strides;
}

Shape broadcast_strides(const Shape& shape, size_t rank, int64_t unit) {
  Shape strides(rank, 0);
  for (size_t axis = shape.size(); axis-- > 0; unit *= shape[axis]) {
    if (shape[axis] != 1) strides[rank - shape.size() + axis] = unit;
  }
  return strides;
}

void share_out(KernelContext& context, int64_t count, int64_t elements, KernelContext::Task task) {
  constexpr int64_t least_share = 1 << 15;
  if (count > 1 && count * elements >= 2 * least_share) {
    context.parallel_for(count, (least_share + elements - 1) / elements, task);
  } else {
    task(0, count, 0);
  }
}

AroundAxis::AroundAxis(const Shape& shape, int64_t axis)
    : index(axis < 0 ? axis + std::ssize(shape) : axis),
      outer(element_count(shape.range(0, index))),
      size(shape[index]),
      inner(element_count(shape.range(index + 1, shape.size()))) {}

}  // namespace pith::runtime

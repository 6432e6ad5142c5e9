#include "optimizer/ir/strided.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <new>

#include "runtime_stub/catalog/evaluate.h"
#include "runtime_stub/simd/microkernels.h"

namespace pith {
namespace {

struct Axis {
  int64_t size;
  int64_t stride;
  /// Its position in the result.
  int64_t place;
};
using Axes = InlineVector<Axis, limits::rank>;

/// Reads the elements along these axes, in as few runs of the original as they allow.
void gather(const Constant& original, int64_t offset, Axes axes, std::byte* destination) {
  int64_t run = 1;
  for (; !axes.empty() && axes.back().stride == run; axes.pop_back()) run *= axes.back().size;
  const size_t run_bytes = run * size_of(original.element());
  Shape position(axes.size(), 0);
  for (size_t moved = 1; moved > 0; destination += run_bytes) {
    original.read(offset, run, destination);
    for (moved = axes.size(); moved > 0; --moved) {
      const Axis& axis = axes[moved - 1];
      offset += axis.stride;
      if (++position[moved - 1] < axis.size) break;
      offset -= axis.stride * std::exchange(position[moved - 1], 0);
    }
  }
}

/// Gathers in the order in which the original has the elements, and then transposes them.
void read_box(const Constant& original, int64_t offset, Axes axes, std::byte* destination) {
  // As unsigned, a broadcast axis then comes first.
  std::ranges::sort(axes, std::greater(),
                    [](const Axis& axis) { return axis.stride - uint64_t{1}; });
  if (std::ranges::is_sorted(axes, {}, &Axis::place)) {
    return gather(original, offset, axes, destination);
  }
  Shape shape;
  std::vector<int64_t> permutation(axes.size());
  for (const Axis& axis : axes) {
    permutation[axis.place] = std::ssize(shape);
    shape.push_back(axis.size);
  }
  runtime::OwnedTensor gathered;
  runtime::OwnedTensor result;
  gathered.element = original.element();
  if (!gathered.allocate(shape).ok()) throw std::bad_alloc();
  gather(original, offset, axes, gathered.as<std::byte>());
  const std::array<const runtime::Tensor*, 1> operands = {&gathered};
  const Attributes attributes = {{"permutation", std::move(permutation)}};
  if (!evaluate(Op::transpose, attributes, operands, {&result, 1}, runtime::detect_cpu_features())
           .ok()) {
    throw std::bad_alloc();
  }
  std::memcpy(destination, result.data, result.bytes());
}

}  // namespace

Strided Strided::whole(const Constant& original) {
  const Shape& shape = original.shape();
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return {original, shape, strides};
}

bool Strided::is_whole() const {
  int64_t inner = 1;
  for (size_t axis = shape.size(); axis-- > 0; inner *= shape[axis]) {
    if (shape[axis] != 1 && strides[axis] != inner) return false;
  }
  return inner == original.count();
}

void Strided::read(int64_t first, int64_t count, void* destination) const {
  // A range is a few boxes. Each has whole axes on the right, and part of one more.
  for (auto* next = static_cast<std::byte*>(destination); count > 0;) {
    Axes box;
    int64_t elements = 1;
    int64_t start = offset;
    int64_t rest = first;
    bool open = true;
    for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
      const int64_t position = rest % shape[axis];
      const int64_t size = open ? std::min(shape[axis] - position, count / elements) : 1;
      if (size > 1) box.push_back({size, strides[axis]});
      open = open && size == shape[axis];
      elements *= size;
      start += position * strides[axis];
    }
    for (int64_t place = std::ssize(box); Axis& axis : box) axis.place = --place;
    read_box(original, start, box, next);
    next += elements * size_of(original.element());
    first += elements;
    count -= elements;
  }
}

}  // namespace pith

// How large the sequences and optionals in a forecast may be.
#pragma once

#include <cstdint>
#include <forward_list>
#include <optional>

#include "runtime_stub/kernels/kernel.h"

namespace pith::runtime {

/// Returns the least shape that holds both, or where the ranks differ, the one with more elements.
Shape covering(const Shape& a, const Shape& b);

/// At most so many items, each within this shape.
struct Items {
  /// Reads the shapes in a container that has its bytes.
  static Items of(const Tensor& container);
  void add(const Shape& item);

  int64_t count = 0;
  Shape shape = {};
};

/// In a forecast, a container's `data` is its `Items`, which are kept here.
class ContainerBounds {
 public:
  static const Items& items_of(const Tensor& container) { return *container.as<const Items>(); }
  /// Also gives the container the shape of as many bytes.
  void set(Tensor& container, const Items& items);

  /// Gives a container operator's result its largest shape. Returns the kernel's scratch bytes, or
  /// nothing if there is no bound.
  std::optional<uint64_t> bound_result(Op op, const KernelCall& call);

 private:
  std::forward_list<Items> items_;
};

}  // namespace pith::runtime

// A view of a tensor in memory, as kernels see it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "runtime_stub/base/inline_vector.h"
#include "schema/element_type.h"
#include "schema/encoding.h"
#include "schema/limits.h"

namespace pith {

using Shape = InlineVector<int64_t, limits::rank>;

/// Takes a shape, or part of one, that is within the limits.
inline int64_t element_count(std::span<const int64_t> shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

/// Whether no size is negative, and the tensor is within the limits even with its sizes of 0 taken
/// as 1. No product of such a shape's sizes overflows.
bool is_within_limits(ElementType element, std::span<const int64_t> shape);

/// Returns text such as "[1,3,224]".
std::string to_string(std::span<const int64_t> shape);

namespace runtime {

/// It is dense and row-major, at an address that is a multiple of its element's size. Nothing past
/// its end may be read, and an empty one may have no address.
struct Tensor {
  size_t rank() const { return shape.size(); }
  int64_t count() const { return element_count(shape); }
  size_t element_size() const { return container == Container::tensor ? size_of(element) : 1; }
  size_t bytes() const { return static_cast<size_t>(count()) * element_size(); }
  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }

  ElementType element = ElementType::none;
  /// Anything but a bare tensor is a vector of bytes: see records.h.
  Container container = Container::tensor;
  /// How many entries a cache with a sliding window has let go of, before the first of axis 0.
  uint32_t dropped = 0;
  void* data = nullptr;
  /// Is set where `data` holds panels. Only packed operands and gather's table may have one.
  const Encoding* encoding = nullptr;
  Shape shape = {};
};

}  // namespace runtime
}  // namespace pith

// How kernels share out their work: the size of a task, and scratch memory for each worker.
#pragma once

#include <algorithm>
#include <cstdint>

#include "runtime_stub/kernels/kernel.h"

namespace pith::runtime {

/// The indices from `first` up to `last`.
struct Interval {
  int64_t size() const { return last - first; }

  int64_t first = 0;
  int64_t last = 0;
};

/// The divisor must be positive.
constexpr int64_t divide_up(int64_t a, int64_t b) { return a > 0 ? (a - 1) / b + 1 : a / b; }

/// Returns the size of the shares when `count` is cut evenly into as few as have at most `most`.
constexpr int64_t even_share(int64_t count, int64_t most) {
  return count <= most ? count : divide_up(count, divide_up(count, most));
}

/// Returns how many items, each of `cost` multiply-adds in a GEMM, are worth handing to a thread.
inline int64_t product_grain(int64_t cost) { return (1 << 18) / std::max<int64_t>(cost, 1) + 1; }

/// Does the same for items that each stream `elements` through memory.
inline int64_t streaming_grain(int64_t elements) {
  return (1 << 15) / std::max<int64_t>(elements, 1) + 1;
}

/// An uninitialized array for each worker. No two share a cache line.
template <class T>
class PerWorker {
 public:
  /// Returns false if memory has run out.
  [[nodiscard]] bool allocate(KernelContext& context, int64_t count) {
    if (count == 0) return true;
    if (count > limits::tensor_bytes) return false;
    step_ = (count + 15) / 16 * 16;
    arrays_ = context.scratch<T>(step_ * static_cast<int64_t>(context.workers()));
    return arrays_ != nullptr;
  }

  T* operator[](size_t worker) const { return arrays_ + static_cast<int64_t>(worker) * step_; }

 private:
  T* arrays_ = nullptr;
  int64_t step_ = 0;
};

}  // namespace pith::runtime

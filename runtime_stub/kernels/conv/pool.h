// What the pools share, whatever their elements are.
#pragma once

#include "runtime_stub/kernels/conv/window.h"

namespace pith::runtime {

/// Returns the shape of x once the attribute `window` has slid over it.
Sizes pooled_sizes(ShapeRule& rule);

struct Pool {
  explicit Pool(const KernelCall& call);

  Status for_each_run(FunctionRef<void(const Window::Run&)> visit) const;
  /// Also gives the number by which an average divides. An output may be visited twice, and then
  /// the second visit counts.
  Status for_each_average(FunctionRef<void(const WindowRun&, int64_t divisor)> visit) const;

  const KernelCall& call;
  KernelContext& context;
  const Tensor& x;
  const Tensor& y;
  int64_t channels;
  Window window;
};

}  // namespace pith::runtime

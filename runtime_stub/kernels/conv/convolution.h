// Convolution over NHWC tensors: the general kernel, and the steps that its variants share.
//
// A transposed convolution is an ordinary one for each phase of its outputs.
#pragma once

#include <cstdint>
#include <span>

#include "runtime_stub/kernels/conv/window.h"
#include "runtime_stub/kernels/gemm/gemm.h"

namespace pith::runtime {

/// Checks x against the weights, and returns the shape of their product, or none if it fails.
Sizes convolution_sizes(ShapeRule& rule, bool transposed);

/// What the weights and the attributes say of a convolution, whatever its input.
struct Filter {
  /// Returns nothing unless the weights are float32, and their shape is known and has a window.
  static std::optional<Filter> of(const Operands& node);
  Filter(const Attributes& attributes, const Tensor& weights);

  bool has_one_group() const { return group_outputs == weights.rows; }
  bool is_depthwise() const { return group_inputs == 1 && group_outputs == 1; }

  Matrix weights;
  WindowAttributes attributes;
  /// The taps along each spatial axis, and in all.
  std::span<const int64_t> sizes;
  int64_t taps;
  int64_t group_inputs;
  int64_t group_outputs;
};

class Convolution : public Filter {
 public:
  Convolution(const KernelCall& call, bool transposed);

  /// These run the general kernel: the first by whichever method suits, and the others by one each.
  /// T is float or Half.
  template <class T>
  Status run();
  template <class T>
  Status run_depthwise(DepthwiseRun<T>* by_runs, FindDepthwiseLines<T>* find_lines);
  template <class T>
  Status run_indirect_gemm() const;
  /// Takes the types that have no microkernels.
  template <class T>
  Status run_plainly() const;

  /// Returns the window of a convolution that is not transposed.
  Window window() const { return {attributes, x.shape, sizes, call.output().shape}; }
  /// Returns how many neighbouring taps the indirection buffer takes as one section.
  int64_t merged_taps() const;

  /// Visits runs of outputs that have the same taps, on all workers.
  Status for_each_run(FunctionRef<void(const Window::Run&)> visit) const;
  template <class T>
  using BlockVisitor = FunctionRef<void(RowBlock<T>, Interval channels, size_t worker)>;
  /// Visits blocks of windows, as the rows of a GEMM, with some of the channels.
  template <class T>
  Status for_each_block(BlockVisitor<T> visit) const;

  const KernelCall& call;
  KernelContext& context;
  const Tensor& x;

 private:
  void for_each_window(FunctionRef<void(const Window&)> visit) const;
  template <class T>
  Status run_depthwise_lines(const Window& window, const Depthwise<T>& conv,
                             DepthwiseLines<T>* function) const;

  bool transposed_;
};

}  // namespace pith::runtime

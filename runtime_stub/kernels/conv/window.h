// Windows that slide over NHWC tensors: their attributes, their sizes, and the one walk
// that serves convolution and pooling over any number of axes.
#pragma once

#include <cstdint>
#include <span>

#include "runtime_stub/kernels/gemm/matrix.h"
#include "runtime_stub/kernels/kernel.h"
#include "runtime_stub/kernels/work.h"

namespace pith::runtime {

/// Tap t of output o reads the input at start + o * stride + t * dilation.
struct WindowAxis {
  /// Returns the taps of an output that lie from 0 up to `end`.
  Interval taps_inside(int64_t output, int64_t end) const;

  int64_t inputs = 1;
  int64_t outputs = 1;
  int64_t taps = 1;
  int64_t start = 0;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t end_pad = 0;
  /// The steps along this axis. They count elements, and for taps `Tap::index`.
  int64_t input_step = 0;
  int64_t output_step = 0;
  int64_t tap_step = 0;
};

/// Axes are counted among the spatial ones.
class WindowAttributes {
 public:
  explicit WindowAttributes(const Attributes& attributes);
  explicit WindowAttributes(const KernelCall& call);

  /// Requires lists that suit an operand of this shape, and a window of these sizes. The functions
  /// that work out sizes and pads may be called only if it returns true.
  bool check(ShapeRule& rule, const Sizes& x, std::span<const Size> window, bool transposed) const;

  Size output_size(size_t axis, Size input, Size taps) const;
  Size transposed_output_size(size_t axis, Size input, Size taps) const;

  int64_t stride(size_t axis) const { return axis < strides_.size() ? strides_[axis] : 1; }
  int64_t dilation(size_t axis) const { return axis < dilations_.size() ? dilations_[axis] : 1; }
  int64_t output_padding(size_t axis) const {
    return output_padding_.empty() ? 0 : output_padding_[axis];
  }

  struct Pads {
    int64_t start;
    int64_t end;
  };
  Pads pads(size_t axis, int64_t inputs, int64_t outputs, int64_t taps, bool transposed) const;
  /// Fills in where the taps lie, given an axis's sizes, for a window that is not transposed.
  void place(size_t index, WindowAxis& axis) const;

 private:
  Pads given_pads(size_t axis) const;
  Size extent(size_t axis, Size taps) const { return (taps - 1) * dilation(axis) + 1; }

  std::span<const int64_t> strides_;
  std::span<const int64_t> dilations_;
  std::span<const int64_t> pads_;
  std::span<const int64_t> output_padding_;
  std::span<const int64_t> output_shape_;
  Padding padding_;
  bool ceil_;
};

class Window {
 public:
  struct Run : WindowRun {
    /// The position of its first output, counted in row-major order.
    int64_t position;
    /// Its taps come in lines of this many neighbours along the last axis.
    int64_t line_taps;
  };

  /// Makes the window of a convolution or a pool from x to y.
  Window(const WindowAttributes& attributes, const Shape& x, std::span<const int64_t> window,
         const Shape& y);

  /// Along each axis of a transposed convolution, the outputs that are a stride apart meet the same
  /// taps, as in an ordinary convolution. Visits each such phase.
  static void for_each_phase(const WindowAttributes& attributes, const Shape& x,
                             std::span<const int64_t> window, const Shape& y,
                             FunctionRef<void(const Window&)> visit);

  /// Returns the batch, as an axis with one tap, and then the spatial axes that matter.
  std::span<const WindowAxis> axes() const { return axes_; }
  int64_t positions() const;
  /// Returns the most taps of one output that lie inside the input.
  int64_t most_taps() const;
  /// Whether each output has one tap, at its own position.
  bool is_pointwise() const;

  /// Leaves out the last axis, so that its outputs are whole lines, and so are its taps.
  Window by_lines() const;

  /// `taps` is scratch memory for `most_taps()`.
  void for_each_run(Interval positions, Tap* taps, FunctionRef<void(const Run&)> visit) const;
  /// Visits all positions, on all workers. One position streams this many `elements`.
  void share_runs(KernelContext& context, const PerWorker<Tap>& taps, int64_t elements,
                  FunctionRef<void(const Run&)> visit) const;

 private:
  Window(const Shape& x, std::span<const int64_t> window, const Shape& y);
  void drop_trivial_axes();
  void find_taps(const Shape& place, Tap* taps, Run& run) const;

  InlineVector<WindowAxis, limits::rank> axes_;
  int64_t first_output_ = 0;
  int64_t first_tap_ = 0;
};

}  // namespace pith::runtime

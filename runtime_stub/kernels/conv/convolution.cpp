// Convolution and transposed convolution, which is an ordinary one for each phase of its outputs.
#include <algorithm>
#include <bit>

#include "runtime_stub/kernels/conv/indirection_buffer.h"
#include "runtime_stub/kernels/conv/window.h"
#include "runtime_stub/kernels/conv/winograd.h"
#include "runtime_stub/kernels/conv/winograd_guard.h"
#include "runtime_stub/kernels/gemm/epilogue.h"
#include "runtime_stub/kernels/gemm/gemm.h"
#include "runtime_stub/kernels/gemm/skinny_gemm.h"
#include "runtime_stub/kernels/kernel.h"
#include "runtime_stub/kernels/neural/quantized_products.h"

namespace pith::runtime {
namespace {

using enum ElementType;

/// An attribute that is absent reads as 0, and means one group.
int64_t read_groups(const Attributes& attributes) {
  const int64_t groups = attributes.integer("groups");
  return groups == 0 ? 1 : groups;
}

void convolution_shape(ShapeRule& rule, bool transposed) {
  const Sizes weights = rule.shape(1);
  if (!rule.require(weights.size() > 2, "weights of the shape {} have no window", {weights}))
    return;
  Sizes shape = rule.shape(0, weights.size());
  const std::span window = weights.range(1, weights.size() - 1);
  const WindowAttributes attributes(rule.attributes());
  const int64_t groups = read_groups(rule.attributes());
  rule.require(groups > 0, "there cannot be {} groups", {groups});
  if (!attributes.check(rule, shape, window, transposed)) return;

  rule.require(equal(shape.back(), weights.back() * groups),
               "the input has {} channels, but the weights take {} groups of {}",
               {shape.back(), groups, weights.back()});
  rule.require(equal(floor_mod(weights[0], groups), 0),
               "{} output channels do not make {} equal groups", {weights[0], groups});
  for (size_t axis = 0; axis < window.size(); ++axis) {
    Size& size = shape[axis + 1];
    size = transposed ? attributes.transposed_output_size(axis, size, window[axis])
                      : attributes.output_size(axis, size, window[axis]);
  }
  shape.back() = weights[0];
  finish_with_epilogue(rule, shape);
}

void conv_shape(ShapeRule& rule) {
  rule.require_element(0, {f32, f64, i32});
  rule.require_same_elements();
  convolution_shape(rule, false);
}

void quantized_conv_shape(ShapeRule& rule) {
  require_quantized_input(rule);
  convolution_shape(rule, false);
}

void conv_transpose_shape(ShapeRule& rule) {
  rule.require_element(0, {f32, f64});
  rule.require_same_elements();
  convolution_shape(rule, true);
}

}  // namespace

class Convolution {
 public:
  using Phases = decltype(&Window::for_each_phase);

  /// It is transposed if it has phases.
  explicit Convolution(const KernelCall& call, Phases phases = nullptr)
      : call_(call),
        context_(call.context),
        x_(call.input(0)),
        y_(call.output()),
        weights_(Matrix::of(call.input(1))),
        attributes_(call),
        sizes_(call.input(1).shape.range(1, x_.rank() - 1)),
        phases_(phases),
        taps_(element_count(sizes_)),
        group_inputs_(call.input(1).shape.back()),
        group_outputs_(weights_.rows / read_groups(call.attributes)) {}

  Status run() {
    if (x_.element != f32) return (this->*context_.parts.run_wide)();
    if (group_inputs_ == 0) return run_pointwise();
    if (group_inputs_ == 1 && group_outputs_ == 1) return run_depthwise();
    if (has_small_groups()) return run_small_groups();
    if (phases_ != nullptr || group_outputs_ != weights_.rows) return run_gathered(1);

    const Window window(attributes_, x_.shape, sizes_, y_.shape);
    if (window.is_pointwise()) return run_pointwise();
    if (Winograd::pays(context_.cpu, context_.math, window, group_inputs_, weights_.rows)) {
      return (this->*context_.parts.run_winograd)(window);
    }
    return run_directly(window);
  }

  Status run_wide() const {
    return x_.element == f64 ? run_wide_as<double>() : run_wide_as<uint32_t>();
  }

  Status run_winograd(const Window& window) const {
    WinogradGuard guard(context_, window, x_, weights_);
    PITH_TRY(guard.inspect());
    if (guard.rejects_all()) return run_directly(window);
    PITH_TRY(Winograd(context_, window, x_, weights_, read_epilogue(call_)).run());
    return guard.doubtful().empty() ? Status() : redo_directly(window, guard.doubtful());
  }

  Status run_few_channels(int64_t merged_taps) const {
    SkinnyGemm gemm(context_);
    PITH_TRY(gemm.prepare(weights_, taps_));
    const Epilogue epilogue = read_epilogue(call_);
    return for_each_block(merged_taps, [&](RowBlock block, Interval, size_t worker) {
      gemm.multiply(block, epilogue, worker);
    });
  }

 private:
  void for_each_window(FunctionRef<void(const Window&)> visit) const {
    if (phases_ != nullptr) return phases_(attributes_, x_.shape, sizes_, y_.shape, visit);
    visit(Window(attributes_, x_.shape, sizes_, y_.shape));
  }

  /// Visits blocks of windows, as the rows of a product, with some of the channels.
  Status for_each_block(int64_t merged_taps,
                        FunctionRef<void(RowBlock, Interval channels, size_t worker)> visit) const {
    IndirectionBuffer rows(x_, taps_, group_inputs_, merged_taps);
    PITH_TRY(rows.prepare(context_, positions()));
    for_each_window([&](const Window& window) {
      const GemmWork work{.rows = window.positions(),
                          .channels = {0, weights_.rows},
                          .depth = window.most_taps() * group_inputs_,
                          .block_rows = rows.block_rows()};
      work.run(context_, [&](int64_t, Interval positions, Interval channels, size_t worker) {
        visit(rows.gather(window, positions, worker), channels, worker);
      });
    });
    return {};
  }

  Status for_each_run(FunctionRef<void(const Window::Run&)> visit) const {
    PerWorker<Tap> taps;
    if (!taps.allocate(context_, taps_)) return Status::out_of_memory();
    for_each_window([&](const Window& window) {
      window.share_runs(context_, taps, weights_.rows * weights_.columns / 4, visit);
    });
    return {};
  }

  int64_t positions() const { return y_.count() / weights_.rows; }

  Status run_pointwise() const {
    Gemm gemm(context_);
    PITH_TRY(gemm.prepare(weights_));
    gemm.multiply_all(Matrix::row_major(x_.as<const float>(), positions(), weights_.columns),
                      weights_, {0, weights_.rows}, read_epilogue(call_));
    return {};
  }

  /// Null unless a loop suits the line.
  DepthwiseLines* find_depthwise_lines(const WindowAxis& line) const {
    const auto* find =
        line.taps > 3 ? context_.parts.find_wide_depthwise_lines : &simd::find_depthwise_lines;
    if (line.dilation != 1 || line.outputs <= 2 || taps_ > longest_chain) return nullptr;
    return (*find)[context_.cpu](line.taps, line.stride, weights_.rows);
  }

  Status run_depthwise() {
    PITH_TRY(weights_.make_float_panels(context_));
    const Epilogue epilogue = read_epilogue(call_);
    if (phases_ == nullptr) {
      const Window window(attributes_, x_.shape, sizes_, y_.shape);
      if (DepthwiseLines* by_lines = find_depthwise_lines(window.axes().back())) {
        return run_depthwise_lines(window, by_lines, epilogue);
      }
    }
    return for_each_run([&](const WindowRun& run) {
      simd::depthwise[context_.cpu](run, x_.as<const float>(), weights_.rows, weights_.floats(),
                                    taps_ * panel_rows, epilogue);
    });
  }

  Status run_depthwise_lines(const Window& window, DepthwiseLines* function,
                             const Epilogue& epilogue) const {
    const WindowAxis& line = window.axes().back();
    const auto each_line = [&](const WindowRun& run) {
      for (int64_t i = 0; i < run.count; ++i) {
        function({run.taps, run.tap_count, line.inputs, line.outputs, line.start,
                  run.output + i * run.output_step},
                 x_.as<const float>() + i * run.input_step, weights_.rows, weights_.floats(),
                 taps_ * panel_rows, epilogue);
      }
    };
    PerWorker<Tap> taps;
    if (!taps.allocate(context_, taps_)) return Status::out_of_memory();
    window.by_lines().share_runs(context_, taps, line.outputs * weights_.rows * taps_ / 4,
                                 each_line);
    return {};
  }

  /// Whether several groups fit in a panel, which a product for each would leave mostly unused.
  bool has_small_groups() const {
    const bool lines_up = group_inputs_ == 1 || (std::has_single_bit<uint64_t>(group_outputs_) &&
                                                 group_inputs_ <= group_outputs_);
    return lines_up && group_outputs_ <= 8 && group_outputs_ != weights_.rows &&
           weights_.columns <= longest_chain && context_.cpu != CpuFeatures::scalar;
  }

  Status run_small_groups() {
    PITH_TRY(weights_.make_float_panels(context_));
    const auto small_groups = (*context_.parts.small_groups)[context_.cpu];
    const Groups groups{weights_.rows / group_outputs_, group_inputs_, group_outputs_};
    const Epilogue epilogue = read_epilogue(call_);
    return for_each_run([&](const WindowRun& run) {
      small_groups(run, x_.as<const float>(), groups, weights_.floats(),
                   weights_.columns * panel_rows, epilogue);
    });
  }

  /// Of one group.
  Status run_directly(const Window& window) const {
    const WindowAxis& line = window.axes().back();
    constexpr int64_t few_inputs = 32;
    return run_gathered(group_inputs_ < few_inputs && line.dilation == 1 ? line.taps : 1);
  }

  /// Likewise for just some positions.
  Status redo_directly(const Window& window, std::span<const int64_t> positions) const {
    IndirectionBuffer rows(x_, taps_, group_inputs_, 1);
    PITH_TRY(rows.prepare(context_, std::ssize(positions)));
    Gemm gemm(context_);
    PITH_TRY(gemm.prepare(weights_));
    const Epilogue epilogue = read_epilogue(call_);
    const GemmWork work{.rows = std::ssize(positions),
                        .channels = {0, weights_.rows},
                        .depth = weights_.columns,
                        .block_rows = rows.block_rows()};
    work.run(context_, [&](int64_t, Interval some, Interval channels, size_t worker) {
      gemm.multiply(rows.gather(window, positions.subspan(some.first, some.size()), worker),
                    weights_, channels, epilogue, worker);
    });
    return {};
  }

  Status run_gathered(int64_t merged_taps) const {
    if (group_outputs_ == weights_.rows &&
        SkinnyGemm::pays(weights_, merged_taps * group_inputs_)) {
      return (this->*context_.parts.run_few_channels)(merged_taps);
    }
    Gemm gemm(context_);
    PITH_TRY(gemm.prepare(weights_));
    const Epilogue epilogue = read_epilogue(call_);
    return for_each_block(merged_taps, [&](RowBlock block, Interval channels, size_t worker) {
      for (int64_t first = channels.first; first < channels.last;) {
        const int64_t group = first / group_outputs_;
        const int64_t last = std::min((group + 1) * group_outputs_, channels.last);
        block.offset = group * group_inputs_;
        gemm.multiply(block, weights_, {first, last}, epilogue, worker);
        first = last;
      }
    });
  }

  /// Integers are taken as unsigned, which wraps.
  template <class T>
  Status run_wide_as() const {
    const Tensor* bias = call_.optional_input(2);
    const Tensor* residual = call_.optional_input(3);
    return for_each_run([&](const WindowRun& run) {
      for (int64_t i = 0; i < run.count; ++i) {
        for (int64_t channel = 0; channel < weights_.rows; ++channel) {
          const int64_t offset = i * run.input_step + channel / group_outputs_ * group_inputs_;
          T sum = 0;
          for (const Tap& tap : std::span(run.taps, run.tap_count)) {
            const T* inputs = x_.as<const T>() + tap.input + offset;
            const T* weights =
                call_.input(1).as<const T>() + (channel * taps_ + tap.index) * group_inputs_;
            for (int64_t k = 0; k < group_inputs_; ++k) sum += inputs[k] * weights[k];
          }
          const int64_t output = run.output + i * run.output_step + channel;
          if (bias != nullptr) sum += bias->as<const T>()[channel];
          if (residual != nullptr) sum += residual->as<const T>()[output];
          y_.as<T>()[output] = sum;
        }
      }
    });
  }

  const KernelCall& call_;
  KernelContext& context_;
  const Tensor& x_;
  const Tensor& y_;
  Matrix weights_;
  WindowAttributes attributes_;
  /// Of the window.
  std::span<const int64_t> sizes_;
  Phases phases_;
  int64_t taps_;
  int64_t group_inputs_;
  int64_t group_outputs_;
};

namespace {

Status run_conv(const KernelCall& call) { return Convolution(call).run(); }
Status run_conv_transpose(const KernelCall& call) {
  return Convolution(call, Window::for_each_phase).run();
}

}  // namespace

void parts::any_convolutions(Parts& parts) { parts.run_wide = &Convolution::run_wide; }
void parts::winograd(Parts& parts) { parts.run_winograd = &Convolution::run_winograd; }
void parts::few_channels(Parts& parts) { parts.run_few_channels = &Convolution::run_few_channels; }
void parts::small_groups(Parts& parts) { parts.small_groups = &simd::small_groups; }
void parts::wide_depthwise(Parts& parts) {
  parts.find_wide_depthwise_lines = &simd::find_wide_depthwise_lines;
}

const Kernel kernels::conv{conv_shape, run_conv};
const Kernel kernels::quantized_conv{quantized_conv_shape, run_quantized_conv};
const Kernel kernels::conv_transpose{conv_transpose_shape, run_conv_transpose};

}  // namespace pith::runtime

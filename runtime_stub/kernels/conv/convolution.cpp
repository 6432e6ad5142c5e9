#include "runtime_stub/kernels/conv/convolution.h"

#include <algorithm>

#include "runtime_stub/kernels/conv/indirection_buffer.h"
#include "runtime_stub/kernels/gemm/dense.h"

namespace pith::runtime {
namespace {

using enum ElementType;

/// An attribute that is absent reads as 0, and means one group.
int64_t read_groups(const Attributes& attributes) {
  const int64_t groups = attributes.integer("groups");
  return groups == 0 ? 1 : groups;
}

void conv_shape(ShapeRule& rule) {
  rule.require_element(0, {f32, f64, i32});
  rule.require_same_elements();
  finish_with_epilogue(rule, convolution_sizes(rule, false));
}

void conv_transpose_shape(ShapeRule& rule) {
  rule.require_element(0, {f32, f64});
  rule.require_same_elements();
  finish_with_epilogue(rule, convolution_sizes(rule, true));
}

template <bool transposed>
void half_conv_shape(ShapeRule& rule) {
  require_halves(rule);
  finish_with_epilogue(rule, convolution_sizes(rule, transposed));
}

template <bool transposed>
Status run_convolution(const KernelCall& call) {
  Convolution conv(call, transposed);
  if (conv.x.element == f32) return conv.run<float>();
  return conv.x.element == f64 ? conv.run_plainly<double>() : conv.run_plainly<uint32_t>();
}

template <bool transposed>
Status run_half_convolution(const KernelCall& call) {
  if (call.context.widens_halves) return run_widened(call, run_convolution<transposed>);
  return Convolution(call, transposed).run<Half>();
}

}  // namespace

Sizes convolution_sizes(ShapeRule& rule, bool transposed) {
  const Sizes weights = rule.shape(1);
  if (!rule.require(weights.size() > 2, "weights of the shape {} have no window", {weights}))
    return {};
  Sizes shape = rule.shape(0, weights.size());
  const std::span window = weights.range(1, weights.size() - 1);
  const WindowAttributes attributes(rule.attributes());
  const int64_t groups = read_groups(rule.attributes());
  rule.require(groups > 0, "there cannot be {} groups", {groups});
  if (!attributes.check(rule, shape, window, transposed)) return {};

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
  return shape;
}

std::optional<Filter> Filter::of(const Operands& node) {
  const Tensor& weights = node.input(1);
  if (weights.element != f32 || weights.rank() < 3 || weights.count() == 0) return std::nullopt;
  return Filter(node.attributes, weights);
}

Filter::Filter(const Attributes& attributes, const Tensor& weights)
    : weights(Matrix::of(weights)),
      attributes(attributes),
      sizes(weights.shape.range(1, weights.rank() - 1)),
      taps(element_count(sizes)),
      group_inputs(weights.shape.back()),
      group_outputs(weights.shape[0] / read_groups(attributes)) {}

Convolution::Convolution(const KernelCall& call, bool transposed)
    : Filter(call.attributes, call.input(1)),
      call(call),
      context(call.context),
      x(call.input(0)),
      transposed_(transposed) {
  attributes = WindowAttributes(call);
}

template <class T>
Status Convolution::run() {
  if (is_depthwise()) {
    return run_depthwise<T>(Simd<T>::depthwise[context.cpu],
                            Simd<T>::find_depthwise_lines[context.cpu]);
  }
  const bool is_dense =
      group_inputs == 0 || (!transposed_ && has_one_group() && window().is_pointwise());
  return is_dense ? run_dense<T>(call) : run_indirect_gemm<T>();
}

void Convolution::for_each_window(FunctionRef<void(const Window&)> visit) const {
  if (!transposed_) return visit(window());
  Window::for_each_phase(attributes, x.shape, sizes, call.output().shape, visit);
}

int64_t Convolution::merged_taps() const {
  if (transposed_ || !has_one_group()) return 1;
  const WindowAxis line = window().axes().back();
  return taps_to_merge(group_inputs, line.taps, line.dilation);
}

template <class T>
Status Convolution::for_each_block(BlockVisitor<T> visit) const {
  IndirectionBuffer<T> rows(x, taps, group_inputs, merged_taps());
  PITH_TRY(rows.prepare(context, call.output().count() / weights.rows));
  for_each_window([&](const Window& window) {
    const GemmWork work{.rows = window.positions(),
                        .channels = {0, weights.rows},
                        .depth = window.most_taps() * group_inputs,
                        .block_rows = rows.block_rows()};
    work.run(context, [&](int64_t, Interval positions, Interval channels, size_t worker) {
      visit(rows.gather(window, positions, worker), channels, worker);
    });
  });
  return {};
}

Status Convolution::for_each_run(FunctionRef<void(const Window::Run&)> visit) const {
  PerWorker<Tap> tap_lists;
  if (!tap_lists.allocate(context, taps)) return Status::out_of_memory();
  for_each_window([&](const Window& window) {
    window.share_runs(context, tap_lists, weights.rows * weights.columns / 4, visit);
  });
  return {};
}

template <class T>
Status Convolution::run_depthwise(DepthwiseRun<T>* by_runs, FindDepthwiseLines<T>* find_lines) {
  PITH_TRY(weights.make_panels<T>(context));
  const Depthwise<T> conv{x.as<const T>(), weights.rows, weights.as<T>(), taps * panel_rows,
                          read_epilogue<T>(call)};
  int64_t done = 0;
  if (!transposed_ && conv.channels >= line_channels) {
    const Window whole = window();
    const WindowAxis& line = whole.axes().back();
    const bool suits =
        line.dilation == 1 && line.outputs > 2 && taps <= line.taps * most_depthwise_lines;
    DepthwiseLines<T>* const by_lines = find_lines(line.taps, line.stride);
    if (suits && (by_lines != nullptr || context.only_measures)) {
      PITH_TRY(run_depthwise_lines(whole, conv, by_lines));
      done = conv.channels / line_channels * line_channels;
    }
  }
  if (done == conv.channels) return {};
  return for_each_run([&](const WindowRun& run) { by_runs(run, conv, done); });
}

template <class T>
Status Convolution::run_depthwise_lines(const Window& window, const Depthwise<T>& conv,
                                        DepthwiseLines<T>* function) const {
  PerWorker<Tap> tap_lists;
  T* zeros = context.scratch<T>(conv.channels);
  if (zeros == nullptr || !tap_lists.allocate(context, taps)) return Status::out_of_memory();
  if (context.only_measures) return {};
  std::fill_n(zeros, conv.channels, T{});
  const WindowAxis& line = window.axes().back();
  const auto each_line = [&](const WindowRun& run) {
    for (int64_t i = 0; i < run.count; ++i) {
      function({run.taps, run.tap_count, i * run.input_step, line.inputs, line.outputs, line.start,
                run.output + i * run.output_step},
               conv, zeros);
    }
  };
  window.by_lines().share_runs(context, tap_lists, line.outputs * weights.rows * taps / 4,
                               each_line);
  return {};
}

template <class T>
Status Convolution::run_indirect_gemm() const {
  Gemm<T> gemm(context);
  PITH_TRY(gemm.prepare(weights));
  const Epilogue epilogue = read_epilogue<T>(call);
  return for_each_block<T>([&](RowBlock<T> block, Interval channels, size_t worker) {
    for (int64_t first = channels.first; first < channels.last;) {
      const int64_t group = first / group_outputs;
      const int64_t last = std::min((group + 1) * group_outputs, channels.last);
      block.offset = group * group_inputs;
      gemm.multiply(block, weights, {first, last}, epilogue, worker);
      first = last;
    }
  });
}

/// Integers are taken as unsigned, which wraps.
template <class T>
Status Convolution::run_plainly() const {
  const Tensor* bias = call.optional_input(2);
  const Tensor* residual = call.optional_input(3);
  return for_each_run([&](const WindowRun& run) {
    for (int64_t i = 0; i < run.count; ++i) {
      for (int64_t channel = 0; channel < weights.rows; ++channel) {
        const int64_t offset = i * run.input_step + channel / group_outputs * group_inputs;
        T sum = 0;
        for (const Tap& tap : std::span(run.taps, run.tap_count)) {
          const T* inputs = x.as<const T>() + tap.input + offset;
          const T* row = call.input(1).as<const T>() + (channel * taps + tap.index) * group_inputs;
          for (int64_t k = 0; k < group_inputs; ++k) sum += inputs[k] * row[k];
        }
        const int64_t output = run.output + i * run.output_step + channel;
        if (bias != nullptr) sum += bias->as<const T>()[channel];
        if (residual != nullptr) sum += residual->as<const T>()[output];
        call.output().as<T>()[output] = sum;
      }
    }
  });
}

template Status Convolution::run<float>();
template Status Convolution::run<Half>();
template Status Convolution::run_depthwise(DepthwiseRun<float>*, FindDepthwiseLines<float>*);
template Status Convolution::run_depthwise(DepthwiseRun<Half>*, FindDepthwiseLines<Half>*);
template Status Convolution::run_indirect_gemm<float>() const;
template Status Convolution::run_indirect_gemm<Half>() const;
template Status Convolution::for_each_block(BlockVisitor<float>) const;
template Status Convolution::for_each_block(BlockVisitor<Half>) const;

const Kernel kernels::conv{conv_shape, run_convolution<false>, Kernel::takes_scratch};
const Kernel kernels::conv_transpose{conv_transpose_shape, run_convolution<true>,
                                     Kernel::takes_scratch};
const Kernel kernels::half_conv{half_conv_shape<false>, run_half_convolution<false>,
                                Kernel::takes_scratch};
const Kernel kernels::half_conv_transpose{half_conv_shape<true>, run_half_convolution<true>,
                                          Kernel::takes_scratch};

}  // namespace pith::runtime

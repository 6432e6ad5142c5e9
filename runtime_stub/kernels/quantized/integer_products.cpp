// The operators integer_dense, integer_conv and integer_depthwise.
#include <algorithm>
#include <cstring>

#include "runtime_stub/kernels/conv/convolution.h"
#include "runtime_stub/kernels/conv/pool.h"
#include "runtime_stub/kernels/gemm/dense.h"
#include "runtime_stub/kernels/quantized/int8_gemm.h"
#include "runtime_stub/kernels/quantized/requantization.h"

namespace pith::runtime {
namespace {

namespace operand {
enum : size_t { x, weights, bias, multipliers, weight_sums };
}

void finish_product(ShapeRule& rule, const Sizes& shape) {
  for (const size_t list : {operand::bias, operand::multipliers, operand::weight_sums}) {
    require_panel_list(rule, list);
  }
  rule.set_shape(0, shape);
}

void integer_dense_shape(ShapeRule& rule) {
  rule.require_element(operand::x, {ElementType::i8});
  finish_product(rule, dense_sizes(rule));
}

void integer_conv_shape(ShapeRule& rule) {
  rule.require_element(operand::x, {ElementType::i8});
  finish_product(rule, convolution_sizes(rule, false));
}

void integer_depthwise_shape(ShapeRule& rule) {
  rule.require_element(operand::x, {ElementType::i8});
  const Sizes shape = pooled_sizes(rule);
  const auto window = rule.attributes().integers("window");
  if (!rule.require(window.size() == 2, "its window must have two axes")) return;
  const Sizes weights = rule.shape(operand::weights, 4);
  const Sizes fitting = {shape.back(), weights[1], window[1], 4};
  rule.require(less(0, weights[1]) & equal(floor_mod(weights[1], divide_up(window[0], 4)), 0),
               "the weights {} are no whole terms of the window", {weights});
  for (size_t axis = 0; axis < fitting.size(); ++axis) {
    rule.same(weights[axis], fitting[axis], "the weights' sizes and those that the window needs");
  }
  finish_product(rule, shape);
}

/// The operands that all three share.
struct IntegerProduct {
  Status read(const KernelCall& call) {
    const Tensor& stored = call.input(operand::weights);
    if (!has_int8_panels(stored) || stored.encoding->minimums != nullptr) {
      return Status::error(StatusCode::unsupported, "its weights must be stored as bytes");
    }
    weights = int8_weights(stored, &call.input(operand::weight_sums));
    whole = {call.input(operand::bias).as<const int32_t>(),
             call.input(operand::multipliers).as<const int32_t>(), read_byte(call, "x_zero"),
             read_result(call)};
    return {};
  }

  Requantization from_position(int64_t position) const {
    Requantization part = whole;
    part.result.y += position * weights.channels;
    return part;
  }

  Int8Weights weights;
  Requantization whole;
};

Status run_gemm(const KernelCall& call) {
  IntegerProduct product;
  PITH_TRY(product.read(call));
  const Int8Parameters scale{.zero_point = static_cast<uint8_t>(product.whole.x_zero),
                             .is_signed = true};
  const auto finish = [&](Int8Gemm& block, Interval rows) {
    const Requantization requantization = product.from_position(rows.first);
    block.requantization = &requantization;
    simd::gemm_int8[call.context.cpu](block);
  };
  return multiply_bytes(call, {call.input(operand::x).as<const uint8_t>(), &scale}, product.weights,
                        finish);
}

class IntegerDepthwise {
 public:
  explicit IntegerDepthwise(const KernelCall& call)
      : call_(call), x_(call.input(operand::x)), down_(axis(0)), along_(axis(1)) {}

  Status run() {
    KernelContext& context = call_.context;
    PITH_TRY(product_.read(call_));
    if (product_.weights.encoding->zero_points != nullptr) {
      return Status::error(StatusCode::unsupported, "its weights must have no zero points");
    }
    const int64_t positions = span_of(std::min(along_.outputs, most_outputs));
    const int64_t zero_count = std::min(positions, along_.inputs) * channels() + panel_rows;
    // The microkernel reads to the end of a panel, so the last lines may need a copy with room.
    const int64_t line_bytes = std::max<int64_t>(along_.inputs * channels(), 1);
    const int64_t beyond = panel_count(channels()) * panel_rows - channels();
    first_copied_ = std::max<int64_t>(x_.count() - beyond, 0) / line_bytes * line_bytes;
    zeros_ = context.scratch<int8_t>(zero_count);
    last_lines_ = context.scratch<int8_t>(x_.count() - first_copied_ + panel_rows);
    if (zeros_ == nullptr || last_lines_ == nullptr || !lines_.allocate(context, 4 * groups()) ||
        !words_.allocate(context, groups() * positions * panel_rows)) {
      return Status::out_of_memory();
    }
    if (context.only_measures) return {};
    std::memset(zeros_, product_.whole.x_zero, zero_count);
    std::copy(x_.as<int8_t>() + first_copied_, x_.as<int8_t>() + x_.count(), last_lines_);

    const int64_t pieces = divide_up(along_.outputs, most_outputs);
    const int64_t cost = along_.outputs / pieces * channels() * groups() * along_.taps / 4;
    context.parallel_for(x_.shape[0] * down_.outputs * pieces, streaming_grain(cost),
                         [&](int64_t item, int64_t end, size_t worker) {
                           for (; item < end; ++item)
                             run_piece(item / pieces, item % pieces, worker);
                         });
    return {};
  }

 private:
  /// A longer line goes in pieces, whose words stay in the cache.
  static constexpr int64_t most_outputs = 128;

  int64_t channels() const { return x_.shape.back(); }
  int64_t groups() const { return divide_up(down_.taps, 4); }
  int64_t span_of(int64_t outputs) const {
    return (outputs - 1) * along_.stride + (along_.taps - 1) * along_.dilation + 1;
  }

  WindowAxis axis(size_t index) const {
    WindowAxis axis{x_.shape[index + 1], call_.output().shape[index + 1],
                    call_.attributes.integers("window")[index]};
    WindowAttributes(call_).place(index, axis);
    return axis;
  }

  void run_piece(int64_t line, int64_t piece, size_t worker) const {
    const int64_t first = piece * most_outputs;
    const int64_t outputs = std::min(along_.outputs - first, most_outputs);
    const int64_t start = along_.start + first * along_.stride;
    const int64_t positions = span_of(outputs);
    const int64_t left = std::clamp<int64_t>(start, 0, along_.inputs);
    const int64_t inside = std::clamp<int64_t>(start + positions, 0, along_.inputs) - left;

    const int8_t** const lines = lines_[worker];
    const int64_t image = line / down_.outputs;
    const int64_t top = down_.start + line % down_.outputs * down_.stride;
    for (int64_t tap = 0; tap < 4 * groups(); ++tap) {
      const int64_t row = top + tap * down_.dilation;
      lines[tap] = zeros_;
      if (tap >= down_.taps || row < 0 || row >= down_.inputs) continue;
      const int64_t offset = ((image * down_.inputs + row) * along_.inputs + left) * channels();
      lines[tap] = offset < first_copied_ ? x_.as<const int8_t>() + offset
                                          : last_lines_ + (offset - first_copied_);
    }
    simd::depthwise_int8[call_.context.cpu](
        {lines, groups(), std::clamp<int64_t>(-start, 0, positions), inside, positions, outputs,
         along_.taps, along_.stride, along_.dilation, words_[worker]},
        product_.weights, product_.from_position(line * along_.outputs + first));
  }

  const KernelCall& call_;
  const Tensor& x_;
  WindowAxis down_;
  WindowAxis along_;
  IntegerProduct product_;
  int8_t* zeros_ = nullptr;
  int8_t* last_lines_ = nullptr;
  int64_t first_copied_ = 0;
  PerWorker<const int8_t*> lines_;
  PerWorker<int32_t> words_;
};

Status run_depthwise(const KernelCall& call) { return IntegerDepthwise(call).run(); }

}  // namespace

const Kernel kernels::integer_dense{integer_dense_shape, run_gemm, Kernel::takes_scratch};
const Kernel kernels::integer_conv{integer_conv_shape, run_gemm, Kernel::takes_scratch};
const Kernel kernels::integer_depthwise{integer_depthwise_shape, run_depthwise,
                                        Kernel::takes_scratch};

}  // namespace pith::runtime

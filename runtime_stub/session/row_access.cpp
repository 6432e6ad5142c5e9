#include "runtime_stub/session/row_access.h"

#include <algorithm>

#include "runtime_stub/kernels/conv/window.h"
#include "runtime_stub/kernels/conv/winograd.h"
#include "runtime_stub/kernels/gemm/gemm.h"

namespace pith::runtime {
namespace {

constexpr uint32_t input_and_residual = 0b1001;

int64_t rows_for(const KernelCall& call, int64_t positions) {
  const Shape& y = call.output().shape;
  return divide_up(positions, element_count(y.range(2, y.size() - 1)));
}

/// Large weights come from memory for each call, which takes more rows to pay for.
RowAccess of_product(const KernelCall& call) {
  const bool cached = call.input(1).count() <= 1 << 14;
  const bool gives_bytes = call.output().element == ElementType::i8;
  return {.row_operands = gives_bytes ? 1 : input_and_residual,
          .least_rows = rows_for(call, cached ? most_block_rows / 4 : most_block_rows * 3 / 4)};
}

RowAccess with_window(RowAccess access, const KernelCall& call, std::span<const int64_t> window,
                      bool transposed) {
  const WindowAttributes attributes(call);
  const Shape& x = call.input(0).shape;
  access.has_window = true;
  access.transposed = transposed;
  access.input_rows = x[1];
  access.stride = attributes.stride(0);
  access.extent = (window[0] - 1) * attributes.dilation(0) + 1;
  access.pads.resize(2 * window.size());
  for (size_t axis = 0; axis < window.size(); ++axis) {
    const auto [start, end] =
        attributes.pads(axis, x[axis + 1], call.output().shape[axis + 1], window[axis], transposed);
    access.pads[axis] = start;
    access.pads[window.size() + axis] = end;
  }
  return access;
}

RowAccess of_convolution(const KernelCall& call, bool transposed) {
  const Shape& y = call.output().shape;
  const Shape& weights = call.input(1).shape;
  const std::span window = weights.range(1, weights.size() - 1);
  RowAccess access = with_window(of_product(call), call, window, transposed);
  if (transposed) {
    access.grain = access.stride;
    access.least_rows = std::min(access.least_rows, y[1]) * access.stride;
  } else if (call.output().element != ElementType::i8 &&
             winograd_applies({call.attributes, call.inputs}) &&
             winograd_pays(call.context.math,
                           Window(WindowAttributes(call), call.input(0).shape, window, y),
                           weights.back(), y.back())) {
    access.grain = patch_size;
    access.least_rows = rows_for(call, least_winograd_positions);
  }
  return access;
}

std::optional<RowAccess> of_elementwise(const KernelCall& call) {
  const Shape& y = call.output().shape;
  RowAccess access{.row_operands = 0};
  for (size_t operand = 0; operand < call.inputs.size(); ++operand) {
    const Shape& x = call.input(operand).shape;
    if (x.size() == y.size()) access.image_operands |= 1U << operand;
    if (x.size() + 1 < y.size() || x[x.size() + 1 - y.size()] == 1) continue;
    if (x.size() < y.size()) return std::nullopt;
    access.row_operands |= 1U << operand;
  }
  return access;
}

/// Takes an operator that works along `axis`, and perhaps the axes after it.
std::optional<RowAccess> within_rows(const KernelCall& call, uint32_t row_operands) {
  const int64_t axis = call.attributes.integer("axis");
  if ((axis < 0 ? axis + std::ssize(call.output().shape) : axis) < 2) return std::nullopt;
  return RowAccess{.row_operands = row_operands};
}

}  // namespace

std::optional<RowAccess> RowAccess::find(Op op, const KernelCall& call) {
  if (call.outputs.size() != 1 || call.inputs.size() > most_operands) return std::nullopt;
  const Tensor& y = call.output();
  const bool is_float = y.element == ElementType::f32 || y.element == ElementType::f16;
  if ((!is_float && y.element != ElementType::i8) || y.rank() < 3 || y.count() == 0) {
    return std::nullopt;
  }
  switch (op) {
    case Op::dense:
    case Op::half_dense:
    case Op::quantized_dense:
    case Op::blockwise_dense:
    case Op::integer_dense: return of_product(call);
    case Op::conv:
    case Op::half_conv:
    case Op::integer_conv: return of_convolution(call, false);
    case Op::conv_transpose:
    case Op::half_conv_transpose: return of_convolution(call, true);
    case Op::max_pool:
    case Op::average_pool:
    case Op::integer_max_pool:
    case Op::integer_average_pool:
    case Op::integer_depthwise:
      return with_window({}, call, call.attributes.integers("window"), false);
    case Op::quantize:
    case Op::dequantize:
      for (const Tensor* parameter : call.inputs.subspan(1)) {
        if (parameter != nullptr && parameter->count() != 1) return std::nullopt;
      }
      [[fallthrough]];
    case Op::lookup: return RowAccess();
    case Op::concat: return within_rows(call, UINT32_MAX);
    case Op::softmax:
    case Op::log_softmax:
    case Op::layer_norm:
    case Op::rms_norm: return within_rows(call, 1);
    default: return has(op, trait::elementwise) ? of_elementwise(call) : std::nullopt;
  }
}

Interval RowAccess::source_rows(size_t operand, Interval rows) const {
  if (!has_window || operand != 0) return rows;
  const int64_t pad = pads[0];
  const Interval reach =
      transposed ? Interval{divide_up(rows.first + pad - extent + 1, stride),
                            divide_up(rows.last + pad, stride)}
                 : Interval{rows.first * stride - pad, (rows.last - 1) * stride - pad + extent};
  const int64_t first = std::clamp<int64_t>(reach.first, 0, input_rows);
  return {first, std::clamp(reach.last, first, input_rows)};
}

int64_t RowAccess::leading_pad(Interval rows) const {
  const int64_t first = source_rows(0, rows).first;
  return pads[0] + (transposed ? rows.first - first * stride : first - rows.first * stride);
}

}  // namespace pith::runtime

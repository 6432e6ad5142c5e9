#include "runtime_stub/session/workload.h"

#include <algorithm>

namespace pith::runtime {
namespace {

uint64_t count(const Tensor& tensor) { return tensor.count(); }

uint64_t stored_bytes(const Tensor& tensor) {
  return tensor.encoding != nullptr ? count(tensor) * tensor.encoding->bits() / 8 : tensor.bytes();
}

/// Returns how many vectors lie along its last axis.
uint64_t count_rows(const Tensor& tensor) {
  return element_count(tensor.shape.range(0, tensor.rank() - 1));
}

}  // namespace

uint64_t count_multiply_adds(Op op, const KernelCall& call) {
  switch (op) {
    case Op::dense:
    case Op::half_dense:
    case Op::quantized_dense:
    case Op::blockwise_dense:
    case Op::conv:
    case Op::half_conv:
    case Op::quantized_conv:
    case Op::integer_dense:
    case Op::integer_conv: return count_rows(call.output()) * count(call.input(1));
    case Op::integer_depthwise:
      return count(call.output()) * element_count(call.attributes.integers("window"));
    case Op::conv_transpose:
    case Op::half_conv_transpose: return count_rows(call.input(0)) * count(call.input(1));
    case Op::matmul: {
      const Shape& a = call.input(0).shape;
      const bool turned = a.size() > 1 && call.attributes.flag("transpose_a");
      return count(call.output()) * a[a.size() - (turned ? 2 : 1)];
    }
    case Op::attention: {
      const size_t axis = call.attributes.flag("k_by_token") ? 1 : 2;
      const int64_t keys = call.input(1).shape[call.attributes.flag("k_cached") ? 0 : axis];
      return (count(call.input(0)) + count(call.output())) * keys;
    }
    case Op::lstm:
    case Op::gru: return count_rows(call.input(0)) * (count(call.input(1)) + count(call.input(2)));
    default: return 0;
  }
}

uint64_t count_bytes(Op op, const KernelCall& call) {
  uint64_t written = 0;
  for (const Tensor* result : call.outputs) written += result->bytes();
  if (has(op, trait::shape_only)) return written;
  uint64_t read = 0;
  for (const Tensor* operand : call.inputs) read += operand != nullptr ? stored_bytes(*operand) : 0;
  // A gather or a slice reads only what it takes.
  return written + (has(op, trait::moves) ? std::min(read, written) : read);
}

std::string describe_shapes(const KernelCall& call) {
  std::string text;
  for (const Tensor* operand : call.inputs) {
    if (operand != nullptr) text.append(to_string(operand->shape)).append(" ");
  }
  text += "->";
  for (const Tensor* result : call.outputs) text.append(" ").append(to_string(result->shape));
  return text;
}

}  // namespace pith::runtime

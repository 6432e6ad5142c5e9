#include "runtime_stub/kernels/neural/quantized_products.h"

#include <array>

#include "schema/number.h"

namespace pith::runtime {
namespace {

using enum ElementType;

namespace operand {
enum : size_t { x, weights, bias, residual, scale, zero_point };
}

/// The definition: dequantizes x, and runs the float kernel.
Status run_in_float(const KernelCall& call, const Kernel& kernel) {
  const Tensor& x = call.input(operand::x);
  const Tensor* zero_point = call.optional_input(operand::zero_point);
  const int64_t zero = zero_point != nullptr ? load_integer(x.element, zero_point->data) : 0;
  const float scale = *call.input(operand::scale).as<const float>();
  auto* values = call.context.scratch<float>(x.count() + 1);
  if (values == nullptr) return Status::out_of_memory();
  for (int64_t i = 0; i < x.count(); ++i) {
    const int64_t integer = x.element == u8 ? x.as<const uint8_t>()[i] : x.as<const int8_t>()[i];
    values[i] = static_cast<float>(integer - zero) * scale;
  }
  const Tensor wide{.element = f32, .data = values, .shape = x.shape};
  const std::array inputs = {&wide, call.inputs[operand::weights], call.inputs[operand::bias],
                             call.inputs[operand::residual]};
  return kernel.run({call.attributes, inputs, call.outputs, call.context});
}

}  // namespace

void require_quantized_input(ShapeRule& rule) {
  rule.set_element(0, f32);
  rule.require_element(operand::x, {u8, i8});
  if (!rule.require(rule.has(operand::scale), "a quantized input needs its scale")) return;
  for (const size_t index : {operand::weights, operand::bias, operand::residual, operand::scale}) {
    if (rule.has(index)) rule.require_element(index, {f32});
  }
  rule.shape(operand::scale, 0);
  if (!rule.has(operand::zero_point)) return;
  rule.require_element(operand::zero_point, {rule.element(operand::x)});
  rule.shape(operand::zero_point, 0);
}

Status run_quantized_dense(const KernelCall& call) { return run_in_float(call, kernels::dense); }
Status run_quantized_conv(const KernelCall& call) { return run_in_float(call, kernels::conv); }

}  // namespace pith::runtime

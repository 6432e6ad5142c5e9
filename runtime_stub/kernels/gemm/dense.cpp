#include "runtime_stub/kernels/gemm/dense.h"

#include <array>

#include "runtime_stub/kernels/gemm/gemv.h"

namespace pith::runtime {
namespace {

constexpr size_t bias = 2;
constexpr size_t residual = 3;

bool has_narrow_weights(const Operands& node) { return Gemv::takes(node.input(1)); }

bool has_plain_weights(const Operands& node) { return node.input(1).encoding == nullptr; }

void half_dense_shape(ShapeRule& rule) {
  require_halves(rule);
  finish_with_epilogue(rule, dense_sizes(rule));
}

bool has_integer_weights(const Operands& node) {
  return has_narrow_weights(node) && !is_real(node.input(1).encoding->storage);
}

/// Widening a row or two takes far less than turning all the weights into half floats.
Status run_few_rows_in_float(const KernelCall& call) {
  if (call.output().count() > Gemv::most_integer_rows * call.input(1).shape[0]) {
    return run_dense<Half>(call);
  }
  return run_widened(call, run_dense<float, Gemv>);
}

Status run_half_dense(const KernelCall& call) {
  return call.context.widens_halves ? run_widened(call, run_dense<float>) : run_dense<Half>(call);
}

}  // namespace

void finish_with_epilogue(ShapeRule& rule, Sizes product) {
  if (product.empty()) return;
  rule.require(rule.element(1) == ElementType::f32 ||
                   read_activation(rule.attributes()).function == Activation::none,
               "a product of type {} cannot have an activation", {rule.element(0)});
  if (rule.has(bias)) {
    product.back() = rule.same(product.back(), rule.shape(bias, 1)[0],
                               "the result's channels and the bias's length");
  }
  if (rule.has(residual)) {
    const Sizes sizes = rule.shape(residual, product.size());
    for (size_t axis = 0; axis < product.size(); ++axis) {
      product[axis] = rule.same(product[axis], sizes[axis], "sizes of the result and the residual");
    }
  }
  rule.set_shape(0, product);
}

void require_halves(ShapeRule& rule) {
  rule.require_element(1, {ElementType::f32});
  for (const size_t operand : {size_t{0}, bias, residual}) {
    if (rule.has(operand)) rule.require_element(operand, {ElementType::f16});
  }
}

Status run_widened(const KernelCall& call, KernelFunction run) {
  KernelContext& context = call.context;
  std::array<Tensor, residual + 1> wide;
  std::array<const Tensor*, residual + 1> inputs = {nullptr, &call.input(1)};
  const auto make_room = [&](const Tensor& narrow, Tensor& copy) {
    copy = {.element = ElementType::f32, .shape = narrow.shape};
    copy.data = context.scratch<float>(narrow.count() + 1);
    return copy.data != nullptr;
  };
  for (const size_t index : {size_t{0}, bias, residual}) {
    const Tensor* narrow = call.optional_input(index);
    if (narrow == nullptr) continue;
    if (!make_room(*narrow, wide[index])) return Status::out_of_memory();
    inputs[index] = &wide[index];
    if (context.only_measures) continue;
    simd::half::to_floats[context.cpu](narrow->as<const Half>(), wide[index].as<float>(),
                                       narrow->count());
  }
  Tensor result;
  if (!make_room(call.output(), result)) return Status::out_of_memory();
  PITH_TRY(run({call.attributes, inputs, std::array{&result}, context, call.pads}));
  if (context.only_measures) return {};
  simd::half::from_floats[context.cpu](result.as<float>(), call.output().as<Half>(),
                                       result.count());
  return {};
}

Sizes dense_sizes(ShapeRule& rule) {
  Sizes shape = rule.shape(0);
  const Sizes weights = rule.shape(1, 2);
  if (!rule.require(!shape.empty(), "a scalar is not a matrix")) return {};
  rule.same(shape.back(), weights[1], "the summed axes");
  shape.back() = weights[0];
  return shape;
}

void dense_shape(ShapeRule& rule) {
  rule.require_element(0, {ElementType::f32});
  rule.require_same_elements();
  finish_with_epilogue(rule, dense_sizes(rule));
}

const Kernel kernels::dense{dense_shape, run_dense<float>, Kernel::takes_scratch};
const Variant variants::dense::narrow_weights{has_narrow_weights, run_dense<float, Gemv>};
const Variant variants::dense::plain_weights{has_plain_weights, run_dense<float, Gemv>};

const Kernel kernels::half_dense{half_dense_shape, run_half_dense, Kernel::takes_scratch};
const Variant variants::half_dense::narrow_weights{has_integer_weights, run_few_rows_in_float};

}  // namespace pith::runtime

#include "runtime_stub/kernels/gemm/dense.h"

#include "runtime_stub/kernels/activation.h"
#include "runtime_stub/kernels/gemm/gemv.h"

namespace pith::runtime {
namespace {

constexpr size_t bias = 2;
constexpr size_t residual = 3;

void dense_shape(ShapeRule& rule) {
  rule.require_element(0, {ElementType::f32});
  rule.require_same_elements();
  dense_sizes(rule);
}

bool has_narrow_weights(const Operands& node) { return Gemv::takes(node.input(1)); }

}  // namespace

void finish_with_epilogue(ShapeRule& rule, Sizes product) {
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

Epilogue read_epilogue(const KernelCall& call) {
  return {call.output().as<float>(), floats_or_null(call.optional_input(bias)),
          floats_or_null(call.optional_input(residual)), read_activation(call.attributes)};
}

void dense_sizes(ShapeRule& rule) {
  Sizes shape = rule.shape(0);
  const Sizes weights = rule.shape(1, 2);
  if (!rule.require(!shape.empty(), "a scalar is not a matrix")) return;
  rule.same(shape.back(), weights[1], "the summed axes");
  shape.back() = weights[0];
  finish_with_epilogue(rule, shape);
}

const Kernel kernels::dense{dense_shape, run_dense<Gemm>, Kernel::takes_scratch};
const Variant variants::dense::narrow_weights{has_narrow_weights, run_dense<Gemv>};

}  // namespace pith::runtime

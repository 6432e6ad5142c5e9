#include "runtime_stub/kernels/gemm/epilogue.h"

#include "runtime_stub/kernels/activation.h"
#include "runtime_stub/kernels/gemm/matrix.h"

namespace pith::runtime {
namespace {

constexpr size_t bias = 2;
constexpr size_t residual = 3;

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

}  // namespace pith::runtime

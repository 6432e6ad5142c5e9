// The fully connected layer.
#include "runtime_stub/kernels/gemm/dense.h"

#include "runtime_stub/kernels/gemm/gemv.h"

namespace pith::runtime {
namespace {

void dense_shape(ShapeRule& rule) {
  rule.require_element(0, {ElementType::f32});
  rule.require_same_elements();
  dense_sizes(rule);
}

bool has_narrow_weights(const Operands& node) { return Gemv::takes(node.input(1)); }

}  // namespace

void dense_sizes(ShapeRule& rule) {
  Sizes shape = rule.shape(0);
  const Sizes weights = rule.shape(1, 2);
  if (!rule.require(!shape.empty(), "a scalar is not a matrix")) return;
  rule.same(shape.back(), weights[1], "the summed axes");
  shape.back() = weights[0];
  finish_with_epilogue(rule, shape);
}

const Kernel kernels::dense{dense_shape, run_dense<Gemm>};
const Variant variants::dense::narrow_weights{has_narrow_weights, run_dense<Gemv>};

}  // namespace pith::runtime

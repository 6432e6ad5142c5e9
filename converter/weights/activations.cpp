#include "converter/weights/activations.h"

#include "optimizer/errors/error.h"
#include "optimizer/ir/builder.h"
#include "optimizer/ir/quantization.h"

namespace pith {
namespace {

/// A convolution over a picture's own few channels gains the least, and loses the most.
constexpr int64_t fewest_channels = 8;

bool suits_integer_kernels(const Node& node) {
  if (node.op() != Op::dense && node.op() != Op::conv) return false;
  const Constant* weights = node.input(1).constant();
  if (weights == nullptr || !has_bytes_per_channel(*weights)) return false;
  return node.op() == Op::dense ||
         (node.attributes().integer("groups") <= 1 && weights->shape().back() >= fewest_channels);
}

}  // namespace

void quantize_activations(Module& module) {
  bool found = false;
  walk(module.body(), [&](Node& product) {
    found |= product.op() == Op::quantized_dense || product.op() == Op::quantized_conv;
    if (!suits_integer_kernels(product)) return;
    found = true;
    Builder builder(product);
    builder.folding = false;
    Value& result =
        builder.emit(product.op() == Op::dense ? Op::quantized_dense : Op::quantized_conv,
                     product.inputs(), product.attributes());
    result.name = product.output().name;
    result.type = product.output().type;
    product.output().replace_uses_with(result);
    product.erase();
  });
  if (!found) {
    throw Error(ErrorKind::usage,
                "--activations int8 needs products whose weights have 8 bits per channel, as "
                "--weights int8 makes them");
  }
}

}  // namespace pith

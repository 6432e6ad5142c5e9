#include "converter/litert/integers/kernels.h"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace pith::litert {

ByteKernel byte_kernel(Builtin builtin, ElementType bytes) {
  switch (builtin) {
    using enum Builtin;
      // clang-format off
    case shape: case arg_min: case arg_max:
      return ByteKernel::observes;
    case reshape: case squeeze: case expand_dims: case transpose: case concatenation: case slice:
    case strided_slice: case pad: case padv2: case mirror_pad: case broadcast_to: case tile:
    case gather: case select_v2: case minimum: case maximum: case reduce_min: case reduce_max:
    case max_pool_2d: case resize_nearest_neighbor:
      return ByteKernel::picks;
    case relu: case relu6: case relu_n1_to_1:
      return ByteKernel::clamps;
    case average_pool_2d: case resize_bilinear:
      return ByteKernel::blends;
    case add: case sub: case mul: case div: case prelu: case leaky_relu: case hard_swish: case gelu:
    case sum: case mean:
      return ByteKernel::rescales;
    case elu: case batch_matmul:
      return bytes == ElementType::i8 ? ByteKernel::rescales : ByteKernel::none;
    case conv_2d: case depthwise_conv_2d: case transpose_conv: case fully_connected:
      return ByteKernel::multiplies;
    case logistic: case tanh: case softmax:
      return ByteKernel::squashes;
    // clang-format on
    default: return ByteKernel::none;
  }
}

std::vector<size_t> data_operands(const Operator& op) {
  std::vector<size_t> all(op.inputs.size());
  std::iota(all.begin(), all.end(), 0);
  switch (op.builtin) {
    using enum Builtin;
      // clang-format off
    case add: case sub: case mul: case div: case minimum: case maximum: case prelu:
    case batch_matmul: case concatenation:
      return all;
    // clang-format on
    case padv2: return {0, 2};
    case select_v2: return {1, 2};
    case transpose_conv: return {2};
    default: return {0};
  }
}

Grid forced_grid(Builtin builtin) { return builtin == Builtin::tanh ? tanh_grid : unit_grid; }

std::vector<std::optional<Grid>> target_grids(const Subgraph& graph) {
  std::vector<std::optional<Grid>> targets(graph.tensors.size());
  std::vector<bool> is_read(graph.tensors.size());
  const auto demand = [&](TensorId id, std::optional<Grid> grid) {
    targets[id] = !is_read[id] || targets[id] == grid ? grid : std::nullopt;
    is_read[id] = true;
  };
  for (const TensorId id : graph.outputs) demand(id, std::nullopt);
  for (const Operator& op : std::views::reverse(graph.operators)) {
    if (op.builtin == Builtin::shape) continue;
    const ByteKernel kernel = byte_kernel(op.builtin, ElementType::i8);
    std::optional<Grid> grid;
    if (op.builtin == Builtin::quantize) grid = tensor_grid(graph.output(op));
    if (kernel == ByteKernel::picks || kernel == ByteKernel::clamps) grid = targets[op.outputs[0]];
    for (const TensorId id : op.inputs) {
      demand(id, graph.tensors[id].element == ElementType::f32 ? grid : std::nullopt);
    }
  }
  return targets;
}

}  // namespace pith::litert

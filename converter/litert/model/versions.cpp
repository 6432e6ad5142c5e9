// An operator's version tells a runtime which features it must know. One that is too low would let
// an old runtime misread the operator, and one that is too high would shut that runtime out.
#include <algorithm>

#include "converter/litert/model/grid.h"

namespace pith::litert {
namespace {

using enum ElementType;

/// Returns the last of the versions whose feature is used, or 1.
int32_t highest(std::initializer_list<std::pair<bool, int32_t>> features) {
  int32_t version = 1;
  for (const auto& [used, since] : features) version = std::max(version, used ? since : 1);
  return version;
}

bool is_per_channel(const Tensor& tensor) {
  return tensor.scales && tensor.scales->scales.size() > 1;
}

/// Whether a MUL on bytes scales its products up.
bool magnifies(const Operator& mul, const Subgraph& graph) {
  const Tensor& y = graph.output(mul);
  const auto scale = [&](size_t operand) { return tensor_grid(graph.input(mul, operand)).scale; };
  return y.scales && scale(0) * scale(1) / tensor_grid(y).scale >= 1;
}

int32_t product_version(const Operator& op, const Subgraph& graph) {
  const Tensor& x = graph.input(op, 0);
  const Tensor& weights = graph.input(op, 1);
  const bool integers = x.element == i8;
  const bool hybrid = x.element == f32 && (weights.element == i8 || weights.element == i4);
  const bool hybrid_channels = hybrid && is_per_channel(weights);
  if (op.builtin == Builtin::fully_connected) {
    // Blocks have no version of their own. Runtimes that misread them know none beyond 13.
    return highest({{hybrid, 3},
                    {integers, 4},
                    {op.options.flag("keep_axes"), 5},
                    {op.inputs.size() == 2, 6},
                    {op.options.flag("asymmetric_inputs"), 9},
                    {weights.element == i4, 10},
                    {hybrid_channels, 12},
                    {weights.blocks.has_value(), 14}});
  }
  if (op.builtin == Builtin::conv_2d) {
    const bool grouped = x.signature.at(3) >= 0 && x.shape[3] != weights.shape.at(3);
    return highest({{hybrid, 2}, {integers, 3}, {hybrid_channels, 5}, {grouped, 6}});
  }
  const bool dilated = op.options.integer("dilation_w") > 1 || op.options.integer("dilation_h") > 1;
  return highest({{dilated, 2}, {integers, 3}, {hybrid, 4}, {hybrid_channels, 6}});
}

}  // namespace

int32_t version_of(const Operator& op, const Subgraph& graph) {
  if (op.inputs.empty() || op.outputs.empty()) return 1;
  const Tensor& x = graph.data(op);
  const ElementType type = x.element;
  const auto either = [&](ElementType element) {
    return type == element || graph.output(op).element == element;
  };
  const size_t rank = x.shape.size();
  const bool broadcasts_past_four = op.inputs.size() == 2 && graph.output(op).shape.size() > 4 &&
                                    x.signature != graph.input(op, 1).signature;
  const bool centres = op.options.flag("half_pixel");
  switch (op.builtin) {
    using enum Builtin;
    case conv_2d:
    case depthwise_conv_2d:
    case fully_connected: return product_version(op, graph);
    case transpose_conv: return highest({{type == i8, 2}, {op.inputs.size() == 4, 3}});
    case add: return highest({{type == i8, 2}, {type == i64, 4}});
    case sub: return highest({{type == i8, 2}, {broadcasts_past_four, 3}, {type == i64, 4}});
    case mul: return highest({{type == i8, 2}, {magnifies(op, graph), 3}, {type == i64, 5}});
    case div: return highest({{broadcasts_past_four, 2}});
    case maximum:
    case minimum: return highest({{type == i8, 2}, {broadcasts_past_four, 3}});
    case cast:
      return highest({{either(u32), 2},
                      {either(i8), 3},
                      {either(u16), 4},
                      {either(f16) || either(f64), 5},
                      {either(i4), 6},
                      {either(bf16), 7},
                      {either(i2) || either(u4) || graph.output(op).element == i4, 8},
                      {either(f8e4m3fn) || either(f8e5m2), 9}});
    case dequantize:
      return highest({{type == i8, 2},
                      {type == f16, 3},
                      {is_per_channel(x), 5},
                      {type == i4, 6},
                      {type == i2, 7},
                      {type == u4, 8}});
    case embedding_lookup: return 4;
    case range: return highest({{type == i64, 2}});
    case transpose:
      return highest({{type == i8, 2}, {type == boolean, 3}, {rank > 4, 4}, {rank > 5, 6}});
    case slice: return highest({{type == i8, 2}, {rank > 4, 5}});
    case strided_slice:
    case gather:
      return highest(
          {{type == i8, 2}, {type == boolean, 3}, {op.builtin != gather && rank > 4, 4}});
    case pad:
    case padv2: return highest({{type == i8, 2}, {rank > 4, 4}});
    case broadcast_to: return highest({{true, 2}, {type == i8, 3}});
    case resize_bilinear: return highest({{type == i8, 2}, {centres, 3}});
    case resize_nearest_neighbor:
      return highest({{type == i8, 2}, {centres || op.options.flag("align_corners"), 3}});
    case tile: return highest({{type == i8, 3}});
    case relu:
    case gelu: return highest({{type == i8 || type == u8, 2}});
    case relu6:
    case logistic:
    case tanh:
    case softmax:
    case batch_matmul:
    case mirror_pad:
    case arg_min:
    case arg_max:
    case reduce_min:
    case reduce_max:
    case sum:
    case concatenation:
    case max_pool_2d:
    case average_pool_2d:
    case mean: return highest({{type == i8, 2}});
    default: return 1;
  }
}

}  // namespace pith::litert

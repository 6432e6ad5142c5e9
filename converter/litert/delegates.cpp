#include "converter/litert/delegates.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "converter/litert/model/grid.h"

namespace pith::litert {
namespace {

using enum ElementType;
using enum Builtin;

// clang-format off
const std::set<Builtin> on_xnnpack = {
    abs, ceil, cos, exp, floor, log, neg, round, rsqrt, sin, sqrt,
    elu, gelu, hard_swish, leaky_relu, logistic, prelu, relu, relu6, relu_n1_to_1, tanh,
    add, sub, mul, div, maximum, minimum, quantize, dequantize,
    reshape, expand_dims, transpose, concatenation, slice, strided_slice, pad,
    sum, mean, reduce_min, reduce_max, softmax,
    batch_matmul, fully_connected, conv_2d, depthwise_conv_2d, transpose_conv,
    max_pool_2d, average_pool_2d, resize_bilinear};

const std::set<Builtin> not_on_gpu = {
    round, logical_not, logical_or, log_softmax,
    bitcast, shape, range, squeeze, expand_dims, broadcast_to,
    unsorted_segment_sum, unsorted_segment_prod, unsorted_segment_min, unsorted_segment_max,
    reduce_all, reduce_any, arg_min, arg_max, topk_v2, where,
    random_uniform, random_standard_normal, if_, while_};

/// XNNPACK has no kernels on bytes for these.
const std::set<Builtin> only_floats_on_xnnpack = {
    gelu, hard_swish, prelu, maximum, minimum, softmax, average_pool_2d};

/// A delegate takes these only if every operand after the first is a constant.
const std::set<Builtin> parameterized = {
    reshape, expand_dims, slice, strided_slice, pad, padv2, mirror_pad, tile,
    sum, mean, reduce_min, reduce_max, reduce_prod, cumsum,
    prelu, conv_2d, depthwise_conv_2d, resize_bilinear, resize_nearest_neighbor};
// clang-format on

/// The newest version that the GPU takes, where that is below what Pith may write.
const std::map<Builtin, int32_t> newest_on_gpu = {
    {fully_connected, 9}, {dequantize, 3}, {transpose, 4}, {slice, 2}, {pad, 2}, {padv2, 2}};

class Inspector {
 public:
  explicit Inspector(const Subgraph& graph) : graph_(graph), fixed_(graph.tensors.size()) {
    for (size_t id = 0; id < fixed_.size(); ++id) fixed_[id] = graph.tensors[id].data.has_value();
    for (const Operator& op : graph.operators) {
      if (op.builtin == dequantize) fixed_[op.outputs[0]] = fixed_[op.inputs[0]];
    }
  }

  /// Returns why the delegate refuses the operator, or "" if it takes it.
  std::string reason(const Operator& op, Delegate delegate) const {
    const bool has_kernel = delegate == Delegate::gpu ? !not_on_gpu.contains(op.builtin)
                                                      : on_xnnpack.contains(op.builtin);
    if (!has_kernel) return "it has no such operator";
    if (has_computed_parameters(op)) return "its weights, sizes or axes are computed";
    return delegate == Delegate::gpu ? on_gpu(op) : on_cpu(op);
  }

 private:
  bool has_computed_parameters(const Operator& op) const {
    if (op.builtin == transpose_conv) return !fixed_[op.inputs[1]];
    return parameterized.contains(op.builtin) &&
           !std::ranges::all_of(std::span(op.inputs).subspan(1),
                                [&](TensorId id) { return fixed_[id]; });
  }

  std::string on_cpu(const Operator& op) const {
    const Tensor& x = graph_.data(op);
    if (x.element != f32 && op.builtin != dequantize && !x.scales) {
      return fmt::format("it works on {}", name_of(x.element));
    }
    if (op.builtin == strided_slice &&
        std::ranges::any_of(graph_.input(op, 3).data->integers(),
                            [](int64_t step) { return step != 1; })) {
      return "it has steps";
    }
    if (op.builtin == concatenation && op.inputs.size() > 5) return "it has over five operands";
    if ((op.builtin == max_pool_2d || op.builtin == average_pool_2d) &&
        (op.options.integer("stride_h") > op.options.integer("height") ||
         op.options.integer("stride_w") > op.options.integer("width"))) {
      return "its stride exceeds its window";
    }
    return x.scales && op.builtin != dequantize ? on_cpu_bytes(op) : "";
  }

  std::string on_cpu_bytes(const Operator& op) const {
    const ElementType element = graph_.data(op).element;
    if (only_floats_on_xnnpack.contains(op.builtin)) {
      return fmt::format("it works on {}", name_of(element));
    }
    if (element != graph_.output(op).element) return "it changes between i8 and u8";
    if (op.builtin == batch_matmul && tensor_grid(graph_.input(op, 1)).zero_point != 0) {
      return "its second operand has a zero point";
    }
    return has_close_scales(op) ? "" : "its scales are too far apart";
  }

  bool has_close_scales(const Operator& op) const {
    const auto scale = [&](size_t operand) { return tensor_grid(graph_.input(op, operand)).scale; };
    const auto is_within = [&](float step, float least, float most) {
      const float ratio = step / tensor_grid(graph_.output(op)).scale;
      return least <= ratio && ratio <= most;
    };
    const float under_256 = std::nextafter(256.0F, 0.0F);
    switch (op.builtin) {
      case add:
      case sub:
        return is_within(scale(0), 0x1p-10F, under_256) && is_within(scale(1), 0x1p-10F, under_256);
      case mul: return is_within(scale(0) * scale(1), 0x1p-16F, under_256);
      case quantize: return is_within(scale(0), 0x1p-8F, 128);
      case leaky_relu:
        return is_within(scale(0), 0x1p-8F, 128) &&
               is_within(scale(0) * std::abs(op.options.real("alpha")), 0x1p-8F, 128);
      default: return true;
    }
  }

  std::string on_gpu(const Operator& op) const {
    for (const auto* ids : {&op.inputs, &op.outputs}) {
      for (const TensorId id : *ids) {
        const Tensor& tensor = graph_.tensors[id];
        if (tensor.is_dynamic()) return "its sizes are dynamic; fix them with --shape or --dim";
        if (tensor.element == i64) return "it works on i64";
        if (tensor.shape.size() > 4) return "it has over four axes";
      }
    }
    const size_t rank = graph_.data(op).shape.size();
    if (rank < 3 && std::set{slice, strided_slice, pad, padv2, mirror_pad}.contains(op.builtin)) {
      return "it has under three axes";
    }
    if (op.builtin == gather && graph_.input(op, 1).shape.size() != 1)
      return "its indices are no vector";
    if (std::set{add, sub, mul, div}.contains(op.builtin) && !fixed_[op.inputs[0]] &&
        !fixed_[op.inputs[1]] && rank != graph_.input(op, 1).shape.size()) {
      return "it broadcasts between two ranks";
    }
    const int32_t version = version_of(op, graph_);
    if (newest_on_gpu.contains(op.builtin) && version > newest_on_gpu.at(op.builtin)) {
      return fmt::format("it needs version {} of the operator", version);
    }
    return "";
  }

  const Subgraph& graph_;
  /// Whether a tensor is a constant, or dequantized from one.
  std::vector<bool> fixed_;
};

}  // namespace

std::vector<Fallback> fallbacks(const TfliteModel& model, Delegate delegate) {
  std::vector<Fallback> found;
  for (const Subgraph& graph : model.subgraphs) {
    const Inspector inspector(graph);
    const bool is_nested = &graph != model.subgraphs.data();
    for (const Operator& op : graph.operators) {
      const std::string reason = is_nested && delegate == Delegate::gpu
                                     ? "it is within a branch or a loop"
                                     : inspector.reason(op, delegate);
      if (reason.empty()) continue;
      const std::string_view name = info(op.builtin).name;
      auto group = std::ranges::find_if(
          found, [&](const Fallback& each) { return each.name == name && each.reason == reason; });
      if (group == found.end())
        group = found.insert(group, {name, reason, 0, graph.output(op).name});
      ++group->count;
    }
  }
  return found;
}

}  // namespace pith::litert

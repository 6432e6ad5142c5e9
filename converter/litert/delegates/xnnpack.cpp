#include "converter/litert/delegates/xnnpack.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "converter/litert/model/grid.h"

namespace pith::litert {
namespace {

using enum ElementType;
using enum Builtin;

// clang-format off
const std::set<Builtin> on_floats = {
    abs, ceil, cos, exp, floor, log, neg, round, rsqrt, sin, sqrt,
    gelu, hard_swish, prelu, relu, relu6, relu_n1_to_1,
    div, maximum, minimum, softmax, average_pool_2d};

const std::set<Builtin> on_floats_and_bytes = {
    elu, leaky_relu, logistic, tanh, add, sub, mul, quantize, dequantize,
    reshape, transpose, concatenation, slice, strided_slice, pad,
    sum, mean, reduce_min, reduce_max,
    batch_matmul, fully_connected, conv_2d, depthwise_conv_2d, transpose_conv,
    max_pool_2d, resize_bilinear, read_variable, assign_variable};

/// It takes these only if every operand but the data is a constant.
const std::set<Builtin> parameterized = {
    reshape, slice, strided_slice, pad, sum, mean, reduce_min, reduce_max,
    prelu, fully_connected, conv_2d, depthwise_conv_2d, transpose_conv, resize_bilinear};
// clang-format on

constexpr size_t most_axes = 6;

class Inspector {
 public:
  Inspector(const Operator& op, const Dataflow& flow)
      : op_(op), flow_(flow), graph_(flow.graph()) {}

  std::string reason() const {
    if (op_.builtin == var_handle) return for_readers("its variable is read or written elsewhere");
    if (!on_floats.contains(op_.builtin) && !on_floats_and_bytes.contains(op_.builtin)) {
      return "it has no such operator";
    }
    if (op_.builtin == dequantize && is_unpacked(op_.outputs.at(0))) {
      return for_readers("an operator that it leaves reads the result");
    }
    if (has_computed_parameters()) return "its weights, sizes or axes are computed";
    const Tensor& x = data();
    const bool is_quantized = is_byte(x.element) && x.scales;
    if (is_quantized ? on_floats.contains(op_.builtin) : x.element != f32) {
      return fmt::format("it works on {}", name_of(x.element));
    }
    if (x.shape.size() > most_axes) return "it has over six axes";
    const std::string form = for_its_form();
    return form.empty() && is_quantized && op_.builtin != dequantize ? for_its_bytes() : form;
  }

 private:
  const Tensor& data() const {
    if (op_.builtin == read_variable) return flow_[op_.outputs.at(0)];
    return op_.builtin == assign_variable ? graph_.input(op_, 1) : graph_.data(op_);
  }

  /// Whether it widens this constant itself, when it loads the model.
  bool is_unpacked(TensorId id) const {
    const Tensor* narrow = flow_.narrow_source(id);
    return narrow != nullptr && (narrow->element == f16 || narrow->element == i8);
  }

  /// Some operators have no kernel, and only go where all their readers do.
  std::string for_readers(const char* reason) const {
    const auto is_taken = [&](const Operator* reader) {
      return reader > &op_ && why_xnnpack_leaves(*reader, flow_).empty();
    };
    return std::ranges::all_of(flow_.readers(op_.outputs.at(0)), is_taken) ? "" : reason;
  }

  bool has_computed_parameters() const {
    return parameterized.contains(op_.builtin) && std::ranges::any_of(op_.inputs, [&](TensorId id) {
             return &flow_[id] != &data() && !flow_[id].data && !is_unpacked(id);
           });
  }

  std::string for_its_form() const {
    const auto parameters = [&](size_t operand) {
      return operand < op_.inputs.size() ? integers_of(graph_.input(op_, operand))
                                         : std::vector<int64_t>();
    };
    switch (op_.builtin) {
      case strided_slice:
        return std::ranges::all_of(parameters(3), [](int64_t step) { return step == 1; })
                   ? ""
                   : "it has steps";
      case reshape:
        if (graph_.output(op_).shape.size() > most_axes) return "it has over six axes";
        return parameters(1) == std::vector<int64_t>{-1} ? "it flattens an open size" : "";
      case concatenation: return op_.inputs.size() > 5 ? "it has over five operands" : "";
      case max_pool_2d:
      case average_pool_2d:
        return op_.options.integer("stride_h") > op_.options.integer("height") ||
                       op_.options.integer("stride_w") > op_.options.integer("width")
                   ? "its stride exceeds its window"
                   : "";
      case leaky_relu: return std::isnormal(op_.options.real("alpha")) ? "" : "it has no slope";
      case read_variable: return data().shape.empty() ? "its variable has no fixed shape" : "";
      default: return "";
    }
  }

  std::string for_its_bytes() const {
    if (op_.outputs.empty()) return "";
    if (data().element != graph_.output(op_).element) return "it changes between i8 and u8";
    if (op_.builtin == batch_matmul && tensor_grid(graph_.input(op_, 1)).zero_point != 0) {
      return "its second operand has a zero point";
    }
    return has_close_scales() ? "" : "its scales are too far apart";
  }

  bool has_close_scales() const {
    const auto scale = [&](size_t index) { return tensor_grid(graph_.input(op_, index)).scale; };
    const auto is_within = [&](float step, float least, float most) {
      const float ratio = step / tensor_grid(graph_.output(op_)).scale;
      return least <= ratio && ratio <= most;
    };
    const float under_256 = std::nextafter(256.0F, 0.0F);
    switch (op_.builtin) {
      case add:
      case sub:
        return is_within(scale(0), 0x1p-10F, under_256) && is_within(scale(1), 0x1p-10F, under_256);
      case mul: return is_within(scale(0) * scale(1), 0x1p-16F, under_256);
      case quantize: return is_within(scale(0), 0x1p-8F, 128);
      case leaky_relu:
        return is_within(scale(0), 0x1p-8F, 128) &&
               is_within(scale(0) * std::abs(op_.options.real("alpha")), 0x1p-8F, 128);
      default: return true;
    }
  }

  const Operator& op_;
  const Dataflow& flow_;
  const Subgraph& graph_;
};

}  // namespace

std::string why_xnnpack_leaves(const Operator& op, const Dataflow& flow) {
  return Inspector(op, flow).reason();
}

}  // namespace pith::litert

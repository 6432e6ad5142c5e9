// The GPU delegate's first step: `IsSupported` and `GetOpsToReplace` in model_builder.cc, and
// gpu_compatibility.cc.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "converter/litert/delegates/gpu.h"
#include "optimizer/ir/grid.h"

namespace pith::litert {
namespace {

using enum ElementType;
using enum Builtin;

constexpr int32_t any_version = INT32_MAX;

/// What the check asks of each operator that has a parser.
struct Limits {
  int32_t newest_version;
  /// How many operands may be no constants.
  size_t fewest_computed = 0;
  size_t most_computed = SIZE_MAX;
};

const std::map<Builtin, Limits>& limits_by_builtin() {
  static const std::map<Builtin, Limits> table = [] {
    std::map<Builtin, Limits> rows;
    const auto add_rows = [&](Limits limits, std::initializer_list<Builtin> builtins) {
      for (const Builtin builtin : builtins) rows.emplace(builtin, limits);
    };
    add_rows({2, 1, 1}, {abs,
                         cos,
                         elu,
                         exp,
                         floor,
                         gelu,
                         log,
                         logistic,
                         neg,
                         rsqrt,
                         sign,
                         sin,
                         sqrt,
                         tanh,
                         pad,
                         padv2,
                         mirror_pad,
                         max_pool_2d,
                         average_pool_2d,
                         quantize});
    add_rows({2, 1, 2}, {sub, div, floor_mod, pow, maximum, minimum, logical_and});
    add_rows({2}, {add, equal, not_equal, less, less_equal, relu, relu6, relu_n1_to_1, leaky_relu,
                   concatenation, slice, softmax});
    add_rows({any_version, 1, 1},
             {cast, hard_swish, tile, sum, mean, reduce_min, reduce_max, reduce_prod});
    add_rows({any_version}, {batch_matmul});
    add_rows({1}, {prelu, select_v2, cumsum});
    add_rows({1, 1, 1}, {reshape});
    add_rows({1, 1, 2}, {gather});
    add_rows({3}, {mul, dequantize});
    add_rows({3, 1, 1}, {resize_bilinear, resize_nearest_neighbor});
    add_rows({3, 1, 2}, {transpose_conv});
    add_rows({4}, {strided_slice});
    add_rows({4, 1, 1}, {transpose});
    add_rows({6, 1, 2}, {conv_2d, depthwise_conv_2d});
    add_rows({9, 1, 2}, {fully_connected});
    return rows;
  }();
  return table;
}

bool is_float(ElementType element) { return element == f32 || element == f16; }

/// Whether the delegate takes a tensor of this type that is no constant.
bool takes_type(Builtin builtin, ElementType element, bool is_result) {
  if (is_float(element) || is_byte(element)) return true;
  if (element == i32) return builtin == cast || (builtin == gather && !is_result);
  if (element != boolean) return false;
  return builtin == cast || builtin == logical_and ||
         (is_result ? is_comparison(builtin) : builtin == select_v2);
}

class Check {
 public:
  Check(const Operator& op, const Dataflow& flow) : op_(op), flow_(flow), graph_(flow.graph()) {}

  std::string reason() const {
    const auto row = limits_by_builtin().find(op_.builtin);
    if (row == limits_by_builtin().end()) return "it has no such operator";
    for (const std::vector<TensorId>* ids : {&op_.inputs, &op_.outputs}) {
      for (const TensorId id : *ids) {
        const Tensor& tensor = flow_[id];
        if (tensor.shape.size() > 4) return "it has over four axes";
        if (!tensor.data && !takes_type(op_.builtin, tensor.element, ids == &op_.outputs)) {
          return fmt::format("it works on {}", name_of(tensor.element));
        }
      }
    }
    const Limits& limits = row->second;
    const auto computed = static_cast<size_t>(std::ranges::count_if(
        op_.inputs, [&](TensorId id) { return !is_constant_on_gpu(id, flow_); }));
    if (computed < limits.fewest_computed) return "its operands are all constants";
    if (computed > limits.most_computed) return "its weights, sizes or axes are computed";
    if (const int32_t version = version_of(op_, graph_); version > limits.newest_version) {
      return fmt::format("it needs version {} of the operator", version);
    }
    return for_its_form();
  }

 private:
  const Tensor& in(size_t index) const { return graph_.input(op_, index); }
  const Tensor& result() const { return flow_[op_.outputs.at(0)]; }
  bool is_constant(size_t index) const { return is_constant_on_gpu(op_.inputs.at(index), flow_); }

  std::string for_its_form() const {
    if (is_comparison(op_.builtin)) return for_a_comparison();
    switch (op_.builtin) {
      case add:
      case mul: return joins_ranks() ? "" : "it broadcasts between two ranks";
      case cast: return for_a_cast();
      case select_v2: return for_a_selection();
      case gather:
        if (in(1).element != i32) return fmt::format("its indices are {}", name_of(in(1).element));
        return in(1).shape.size() == 1 ? "" : "its indices are no vector";
      case mirror_pad:
        if (op_.options.flag("mode")) return "it repeats the edge";
        [[fallthrough]];
      case pad:
      case padv2:
      case slice:
      case strided_slice: return in(0).shape.size() >= 3 ? "" : "it has under three axes";
      case cumsum:
        if (!is_float(in(0).element)) return fmt::format("it works on {}", name_of(in(0).element));
        [[fallthrough]];
      case sum:
      case mean:
      case reduce_min:
      case reduce_max:
      case reduce_prod: return is_constant(1) ? "" : "its weights, sizes or axes are computed";
      case fully_connected: return is_constant(0) ? "its first operand is a constant" : "";
      default: return "";
    }
  }

  bool joins_ranks() const {
    std::span<const int32_t> longer = in(0).shape;
    std::span<const int32_t> shorter = in(1).shape;
    if (longer.size() < shorter.size()) std::swap(longer, shorter);
    if (shorter.size() <= 1 || shorter.size() == longer.size()) return true;
    if (longer.size() != 4) return false;
    if (shorter.size() == 3) return longer[0] == 1;
    return shorter[0] == longer[0] &&
           (shorter[1] == longer[3] || (shorter[0] == 1 && shorter[1] == 1));
  }

  std::string for_a_comparison() const {
    const std::span readers = flow_.readers(op_.outputs.at(0));
    const bool gives_floats = readers.size() == 1 &&
                              is_among(readers[0]->builtin, {cast, select_v2}) &&
                              is_float(flow_[readers[0]->outputs.at(0)].element);
    return gives_floats ? "" : "its one reader must be a CAST or a SELECT_V2 that gives floats";
  }

  std::string for_a_cast() const {
    const ElementType from = in(0).element;
    const ElementType to = result().element;
    if (from == boolean && is_float(to)) {
      const bool is_in_a_chain = flow_.producer(op_.inputs[0]) != nullptr &&
                                 flow_.readers(op_.inputs[0]).size() == 1 &&
                                 flow_.readers(op_.outputs[0]).size() == 1;
      return is_in_a_chain ? "" : "its booleans and its floats must be inner, with one reader each";
    }
    const auto is_word = [](ElementType element) { return element == f32 || element == i32; };
    if ((is_float(from) && to == boolean) || (is_word(from) && is_word(to))) return "";
    return fmt::format("it casts {} to {}", name_of(from), name_of(to));
  }

  std::string for_a_selection() const {
    for (const size_t branch : {1, 2}) {
      const std::vector<int32_t>& shape = in(branch).shape;
      const bool is_scalar = shape.size() <= 1 && count_of(in(branch)) == 1;
      if (!is_scalar && shape != result().shape) return "it broadcasts a branch";
      if (!is_constant(branch) && shape.size() == 2) return "a branch is a computed matrix";
    }
    return "";
  }

  const Operator& op_;
  const Dataflow& flow_;
  const Subgraph& graph_;
};

/// Returns the operands from whose values LiteRT works out the size of a result.
std::vector<size_t> sizing_operands(Builtin builtin) {
  switch (builtin) {
      // clang-format off
    case transpose_conv: case random_uniform: case random_standard_normal:
      return {0};
    case reshape: case expand_dims: case broadcast_to: case tile: case transpose:
    case pad: case padv2: case mirror_pad: case resize_bilinear: case resize_nearest_neighbor:
    case sum: case mean: case reduce_prod: case reduce_min: case reduce_max: case reduce_all:
    case reduce_any: case arg_min: case arg_max: case topk_v2:
      return {1};
    case slice: case unsorted_segment_sum: case unsorted_segment_prod: case unsorted_segment_min:
    case unsorted_segment_max:
      return {1, 2};
    // clang-format on
    case where: return {0};
    case range: return {0, 1, 2};
    case strided_slice: return {1, 2, 3};
    case non_max_suppression_v4: return {2};
    default: return {};
  }
}

}  // namespace

std::string why_gpu_leaves(const Operator& op, const Dataflow& flow) {
  return Check(op, flow).reason();
}

bool sizes_result_late(const Operator& op, const Subgraph& graph) {
  if (is_among(op.builtin, {if_, while_, read_variable})) {
    return std::ranges::any_of(op.outputs, [&](TensorId id) {
      const Tensor& result = graph.tensors[id];
      return result.is_dynamic() ||
             (op.builtin == read_variable ? result.shape.empty() : !result.ranked);
    });
  }
  return std::ranges::any_of(sizing_operands(op.builtin), [&](size_t operand) {
    return operand < op.inputs.size() && !graph.input(op, operand).data;
  });
}

bool has_late_sizes(const TfliteModel& model) {
  return std::ranges::any_of(model.subgraphs, [](const Subgraph& graph) {
    return std::ranges::any_of(graph.operators,
                               [&](const Operator& op) { return sizes_result_late(op, graph); });
  });
}

bool has_open_inputs(const TfliteModel& model) {
  const Subgraph& main = model.subgraphs.front();
  return std::ranges::any_of(main.inputs,
                             [&](TensorId id) { return main.tensors[id].is_dynamic(); });
}

bool is_read_as_halves(TensorId id, const Dataflow& flow) {
  const Tensor* narrow = flow.narrow_source(id);
  return narrow != nullptr && narrow->element == f16;
}

bool is_constant_on_gpu(TensorId id, const Dataflow& flow) {
  // An empty constant has no bytes in the file, and passes for a computed tensor.
  return (flow[id].data && count_of(flow[id]) > 0) || is_read_as_halves(id, flow);
}

bool is_comparison(Builtin builtin) {
  return is_among(builtin, {equal, not_equal, less, less_equal});
}

bool is_unary_on_gpu(Builtin builtin) {
  return is_among(builtin,
                  {abs, cos,      elu,  exp,  floor,    gelu,         hard_swish, leaky_relu,
                   log, logistic, neg,  relu, relu6,    relu_n1_to_1, rsqrt,      sign,
                   sin, sqrt,     tanh, cast, quantize, dequantize});
}

bool is_binary_on_gpu(Builtin builtin) {
  return is_comparison(builtin) ||
         is_among(builtin, {add, sub, mul, div, floor_mod, pow, maximum, minimum, logical_and});
}

}  // namespace pith::litert

#include "converter/onnx/unsigned_products.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "converter/onnx/expansion.h"
#include "converter/onnx/node_editing.h"
#include "converter/onnx/topology.h"

namespace pith {
namespace {

/// The positions of an operand, or `result`, and of its zero point.
struct Bytes {
  int values;
  int zero_point;
};

constexpr int result = -1;

const std::map<std::string, std::vector<Bytes>>& products() {
  static const std::map<std::string, std::vector<Bytes>> table = {
      {"ConvInteger", {{0, 2}, {1, 3}}},
      {"MatMulInteger", {{0, 2}, {1, 3}}},
      {"QLinearConv", {{0, 2}, {3, 5}, {result, 7}}},
      {"QLinearMatMul", {{0, 2}, {3, 5}, {result, 7}}},
      {"com.microsoft.DynamicQuantizeLSTM", {{1, 9}, {2, 11}}},
      {"com.microsoft.DynamicQuantizeMatMul", {{1, 3}}},
      {"com.microsoft.MatMulIntegerToFloat", {{0, 4}, {1, 5}}},
      {"com.microsoft.QAttention", {{0, 6}, {1, 7}}},
      {"com.microsoft.QGemm", {{0, 2}, {3, 5}, {result, 8}}},
      {"com.microsoft.QLinearConv", {{0, 2}, {3, 5}, {result, 7}}},
  };
  return table;
}

class Shifter {
 public:
  void shift(onnx::GraphProto& graph) {
    constexpr auto int8 = onnx::TensorProto::INT8;
    for (const onnx::TensorProto& tensor : graph.initializer()) {
      if (tensor.data_type() == int8) signed_.insert(tensor.name());
    }
    for (const onnx::ValueInfoProto& input : graph.input()) {
      if (input.type().tensor_type().elem_type() == int8) signed_.insert(input.name());
    }
    for (onnx::NodeProto& node : std::exchange(*graph.mutable_node(), {})) {
      for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
        if (attribute.has_g()) shift(*attribute.mutable_g());
      }
      if (node.op_type() == "Constant" && attribute_of(node, "value").t().data_type() == int8) {
        signed_.insert(node.output(0));
      }
      shift(node, *graph.mutable_node());
    }
  }

  size_t count = 0;

 private:
  void shift(onnx::NodeProto& node, Nodes& nodes) {
    const auto product = products().find(operator_name(node));
    const auto operand = [&](int index) {
      return index >= 0 && index < node.input_size() ? node.input(index) : "";
    };
    Nodes after;
    for (const auto [values, zero_point] :
         product != products().end() ? product->second : std::vector<Bytes>()) {
      if (!signed_.contains(operand(values)) && !signed_.contains(operand(zero_point))) continue;
      const onnx::NodeProto original = node;
      const std::string prefix = fmt::format("pith.unsigned.{}.", count++);
      Expansion before(original, prefix, nodes);
      before.add("half = Constant <value = int32 {128}> ()");
      const auto raise = [&](int index) {
        before.add(
            operand(index).empty()
                ? fmt::format("raised{} = Cast <to = 2> (half)", index)
                : fmt::format("wide{0} = Cast <to = 6> (in{0})  sum{0} = Add (wide{0}, half) "
                              "raised{0} = Cast <to = 2> (sum{0})",
                              index));
        while (node.input_size() <= index) node.add_input();
        node.set_input(index, before.name_for(fmt::format("raised{}", index)));
      };
      raise(zero_point);
      if (values != result) {
        raise(values);
        continue;
      }
      node.set_output(0, before.name_for("result"));
      Expansion(original, prefix, after)
          .add(
              "wide = Cast <to = 6> (result)  lowered = Sub (wide, half)  out0 = Cast <to = 3> "
              "(lowered)");
    }
    *nodes.Add() = std::move(node);
    nodes.MergeFrom(after);
  }

  /// The values that are known to be int8.
  std::set<std::string> signed_;
};

}  // namespace

bool make_products_unsigned(onnx::ModelProto& model) {
  Shifter shifter;
  shifter.shift(*model.mutable_graph());
  return shifter.count > 0;
}

}  // namespace pith

// One ONNX node, as its importer sees it.
//
//   void import_leaky_relu(NodeImport& node) {
//     const Attributes attributes = {{"activation", Activation::leaky_relu},
//                                    {"alpha", node.real("alpha", 0.01F)}};
//     node.set_output(node.builder().emit(Op::activation, {node.input(0)}, attributes));
//   }
//
// Nothing is dropped in silence: an operand or attribute that the importer never asks for, or an
// output that the model names and the importer does not set, is reported as a problem.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "optimizer/errors/error.h"
#include "optimizer/ir/builder.h"

namespace onnx {
class AttributeProto;
class GraphProto;
class NodeProto;
}  // namespace onnx

namespace pith {

class GraphImport;

/// What is missing or of the wrong kind throws an `Error`. Messages need not name the node.
class NodeImport {
 public:
  NodeImport(GraphImport& graph, const onnx::NodeProto& proto, int64_t opset, Values operands);

  std::string_view op_type() const;
  /// The version of the node's own domain that its model or function imports.
  int64_t opset() const { return opset_; }
  Builder& builder() const;

  // Operands.

  /// Counts omitted operands too, except at the end.
  size_t input_count() const { return operands_.size(); }
  Value& input(size_t index);
  /// Returns null if the operand is omitted.
  Value* optional_input(size_t index);
  /// Returns all operands from `first` on, none of which may be omitted.
  Values inputs(size_t first = 0);
  /// Says that the operand, if it is there, has no effect on the results.
  void ignore_input(size_t index) { optional_input(index); }
  /// Refuses an operand that is not known at conversion time. `role` names it in the message.
  const Constant& constant_input(size_t index, std::string_view role);
  /// Refuses a value whose rank is not known at conversion time.
  size_t rank_of(const Value& value) const;
  /// Returns the axis counted from the front. It must be in [-rank, rank).
  size_t axis_in(int64_t axis, size_t rank) const;

  // Attributes. One that is asked for without a fallback is required.

  /// Asking does not count as reading the attribute.
  bool has(std::string_view name) const;
  /// Says that the attribute, if it is there, has no effect on the results.
  void ignore(std::string_view name) { find(name); }

  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {});
  bool flag(std::string_view name, bool fallback = false) { return integer(name, fallback) != 0; }
  float real(std::string_view name, std::optional<float> fallback = {});
  std::string text(std::string_view name, std::optional<std::string_view> fallback = {});
  std::vector<int64_t> integers(std::string_view name);
  std::vector<int64_t> integers(std::string_view name, std::vector<int64_t> fallback);
  std::vector<float> reals(std::string_view name);
  std::vector<float> reals(std::string_view name, std::vector<float> fallback);
  std::vector<std::string> texts(std::string_view name);
  std::vector<std::string> texts(std::string_view name, std::vector<std::string> fallback);
  /// Reads a dense or a sparse tensor.
  Constant tensor(std::string_view name);
  /// Reads an element type from its number, or from its name as in Cast-1.
  ElementType element(std::string_view name, std::optional<ElementType> fallback = {});
  /// Reads a TypeProto.
  Type type(std::string_view name);
  const onnx::GraphProto& subgraph(std::string_view name);

  /// Returns the meaning of a text attribute. The first alternative is the default.
  ///   node.choice<PadMode>("mode", {{"constant", PadMode::constant}, {"edge", PadMode::edge}})
  template <class Meaning>
  Meaning choice(std::string_view name,
                 std::initializer_list<std::pair<std::string_view, Meaning>> alternatives) {
    std::vector<std::string_view> spellings;
    for (const auto& alternative : alternatives) spellings.push_back(alternative.first);
    return alternatives.begin()[choose(name, spellings)].second;
  }

  // Results.

  /// Counts omitted outputs too.
  size_t output_count() const { return results_.size(); }
  /// Whether the model names this output.
  bool has_output(size_t index) const;
  /// An output that the model does not name is dropped.
  void set_output(size_t index, Value& value);
  void set_output(Value& value) { set_output(0, value); }
  void set_outputs(const Values& values);

  // Complaints. For shapes on which the node would surely fail if it ran, throw a `TypeError`.

  /// The node breaks ONNX's rules.
  template <class... Arguments>
  [[noreturn]] void invalid(fmt::format_string<Arguments...> message,
                            Arguments&&... arguments) const {
    throw Error(ErrorKind::invalid, message, std::forward<Arguments>(arguments)...);
  }
  /// The node is valid, but beyond Pith. Say what to try.
  template <class... Arguments>
  [[noreturn]] void unsupported(fmt::format_string<Arguments...> message,
                                Arguments&&... arguments) const {
    throw Error(ErrorKind::unsupported, message, std::forward<Arguments>(arguments)...);
  }
  void warn(std::string_view message) const;

  // These serve control flow, functions and custom operators.

  GraphImport& graph() const { return graph_; }
  const onnx::NodeProto& proto() const { return proto_; }
  /// Marks the attribute as read. Returns null if it is absent.
  const onnx::AttributeProto* find(std::string_view name);
  /// `kind` is an `AttributeProto::AttributeType`.
  const onnx::AttributeProto& require(std::string_view name, int kind);
  /// Returns the results, null where the model names none. Throws if anything was left out.
  Values finish();

 private:
  size_t choose(std::string_view name, const std::vector<std::string_view>& spellings);

  GraphImport& graph_;
  const onnx::NodeProto& proto_;
  int64_t opset_;
  Values operands_;
  Values results_;
  std::vector<bool> operands_read_;
  std::vector<bool> attributes_read_;
};

}  // namespace pith

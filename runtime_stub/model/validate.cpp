#include "runtime_stub/model/validate.h"

#include <algorithm>

namespace pith::runtime {
namespace {

using ValueType = LoadedModel::ValueType;

constexpr ValueType truth = {ElementType::boolean};

class Validator {
 public:
  explicit Validator(const LoadedModel& model) : model_(model) {}

  Status check_all() const {
    // This comes first, since a node's check reads the results of its subgraphs.
    for (const LoadedModel::Subgraph& subgraph : model_.subgraphs) {
      if (!std::ranges::all_of(subgraph.results, [&](ValueId id) { return is_plain(id); })) {
        return damaged("a subgraph's result is missing or encoded");
      }
    }
    for (const LoadedModel::Subgraph& subgraph : model_.subgraphs) {
      for (const NodeId id : subgraph.nodes) {
        const LoadedModel::Node& node = model_.nodes[id];
        PITH_TRY(within(node, check_operands(node)));
        if (!is_well_typed(node)) return within(node, damaged("its types do not fit"));
        if (node.op == Op::fail && id != subgraph.nodes.back()) return damaged("nodes follow fail");
      }
    }
    return check_ports();
  }

 private:
  ValueType type(ValueId value) const { return model_.values[value]; }

  bool is_encoded(ValueId value) const {
    return value < model_.constants.size() && model_.constants[value].tensor.encoding != nullptr;
  }

  bool is_plain(ValueId value) const { return value != no_value && !is_encoded(value); }

  bool fails(const LoadedModel::Subgraph& subgraph) const {
    return !subgraph.nodes.empty() && model_.nodes[subgraph.nodes.back()].op == Op::fail;
  }

  bool same_types(const auto& first, const auto& second) const {
    return std::ranges::equal(first, second,
                              [&](ValueId a, ValueId b) { return type(a) == type(b); });
  }

  bool yields(const LoadedModel::Subgraph& subgraph, IdRange results) const {
    return fails(subgraph) ? subgraph.results.empty() : same_types(subgraph.results, results);
  }

  bool reads_panels(const LoadedModel::Node& node, size_t position) const {
    if (node.op != Op::gather) return info(node.op).packed_operands.contains(position);
    return position == 0 && node.attributes.integer("axis") == 0 &&
           model_.constants[node.operands[0]].tensor.rank() == 2;
  }

  Status check_operands(const LoadedModel::Node& node) const {
    const OperatorInfo& row = info(node.op);
    const bool results_fit =
        row.results == OperatorInfo::any || std::ssize(node.results) == row.results;
    if (!row.takes(node.operands.size()) || !results_fit) {
      return Status::error(StatusCode::unsupported,
                           "this runtime has no form of it with %zu operands and %zu results",
                           node.operands.size(), static_cast<size_t>(node.results.size()));
    }
    for (size_t position = 0; position < node.operands.size(); ++position) {
      const ValueId operand = node.operands[position];
      if (operand == no_value && !row.optional_operands.contains(position)) {
        return damaged("an operand is missing");
      }
      if (is_encoded(operand) && !reads_panels(node, position)) {
        return damaged("an operand is encoded");
      }
    }
    return {};
  }

  bool is_well_typed(const LoadedModel::Node& node) const {
    if (node.op == Op::if_) return is_well_typed_if(node);
    if (node.op == Op::while_) return is_well_typed_while(node);
    if (has(node.op, trait::container)) return type(node.results[0]) == container_result(node);
    if (node.op == Op::identity) return same_types(node.operands, node.results);
    const auto is_tensor = [&](ValueId value) {
      return value == no_value || type(value).container == Container::tensor;
    };
    return std::ranges::all_of(node.operands, is_tensor) &&
           std::ranges::all_of(node.results, is_tensor);
  }

  bool is_well_typed_if(const LoadedModel::Node& node) const {
    const auto captures = std::span(node.operands).subspan(1);
    return type(node.operands[0]) == truth &&
           std::ranges::all_of(node.subgraphs, [&](uint32_t index) {
             const LoadedModel::Subgraph& branch = model_.subgraphs[index];
             return same_types(branch.arguments, captures) && yields(branch, node.results);
           });
  }

  bool is_well_typed_while(const LoadedModel::Node& node) const {
    const LoadedModel::Subgraph& condition = model_.subgraphs[node.subgraphs[0]];
    const LoadedModel::Subgraph& body = model_.subgraphs[node.subgraphs[1]];
    const bool decides = condition.results.size() == 1 && type(condition.results[0]) == truth;
    return (decides || fails(condition)) && node.results.size() <= node.operands.size() &&
           same_types(std::span(node.operands).first(node.results.size()), node.results) &&
           same_types(condition.arguments, node.operands) &&
           same_types(body.arguments, node.operands) && yields(body, node.results);
  }

  /// These operators have no shape rule, and their kernels fill the type that the file gives.
  ValueType container_result(const LoadedModel::Node& node) const {
    const auto optional_of = [](ElementType element, bool sequence) {
      return ValueType{element, sequence ? Container::optional_sequence : Container::optional};
    };
    const bool empty = node.operands.empty() || node.operands[0] == no_value;
    const ValueType first =
        empty ? ValueType{node.attributes.choice<ElementType>("element")} : type(node.operands[0]);
    switch (node.op) {
      case Op::sequence_length: return {ElementType::i64};
      case Op::optional_has: return truth;
      case Op::sequence_at:
      case Op::sequence_concat: return {first.element};
      case Op::optional:
        return optional_of(first.element, empty ? node.attributes.flag("of_sequence")
                                                : first.container == Container::sequence);
      case Op::optional_get:
        return {first.element,
                is_sequence(first.container) ? Container::sequence : Container::tensor};
      default: return {first.element, Container::sequence};
    }
  }

  bool default_fits(const LoadedModel::Port& port) const {
    const ValueId value = port.default_constant;
    if (value == no_value) return true;
    const bool ranked = port.has_rank && port.type.container == Container::tensor;
    return is_plain(value) && type(value) == port.type &&
           (!ranked || model_.constants[value].tensor.rank() == port.sizes.size());
  }

  bool exists(LoadedModel::InputAxis at) const {
    return at.input < model_.inputs.size() && at.axis < model_.inputs[at.input].sizes.size() &&
           model_.inputs[at.input].type.container == Container::tensor;
  }

  Status check_ports() const {
    const LoadedModel::Subgraph& main = model_.subgraphs[0];
    const auto fits = [&](const LoadedModel::Port& port, ValueId value) {
      ValueType expected = port.type;
      if (port.state != LoadedModel::Port::stateless) {
        expected.element = model_.states[port.state].element(port);
      }
      return expected == type(value) && default_fits(port);
    };
    if (!std::ranges::equal(model_.inputs, main.arguments, fits) ||
        !(fails(main) || std::ranges::equal(model_.outputs, main.results, fits))) {
      return damaged("its inputs and outputs do not fit its graph");
    }
    for (const auto& [first, second] : model_.equal_axes) {
      if (!exists(first) || !exists(second)) return damaged("it compares axes that no input has");
    }
    return {};
  }

  const LoadedModel& model_;
};

}  // namespace

Status validate(const LoadedModel& model) { return Validator(model).check_all(); }

Status damaged(const char* cause) {
  return Status::error(StatusCode::invalid_model, "the file is damaged: %s", cause);
}

Status within(const LoadedModel::Node& node, Status status) {
  if (*node.origin == '\0') return std::move(status).within("%s", node.name);
  return std::move(status).within("%s (%s)", node.origin, node.name);
}

}  // namespace pith::runtime

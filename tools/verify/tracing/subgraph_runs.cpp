#include "tools/verify/tracing/subgraph_runs.h"

#include <algorithm>

namespace pith::verify {
namespace {

constexpr int64_t most_iterations = 1000;

using List = std::vector<PortValue>;

int64_t integer_in(const PortValue& value) { return value.tensors.front().integer(0); }

PortValue scalar(ElementType element, int64_t number) {
  return {.tensors = {Constant::of_integers(element, {}, {&number, 1})}};
}

List pick(const NamedValues& values, std::span<const std::string> names) {
  List list;
  for (const std::string& name : names) list.push_back(values.at(name));
  return list;
}

std::optional<List> run_body(const Submodel::Node& node, const List& inputs,
                             const SubgraphRun& run) {
  const Submodel::Signature& body = node.subgraphs.at("body");
  NamedValues named;
  for (size_t i = 0; i < inputs.size(); ++i) named[body.inputs[i]] = inputs[i];
  const std::optional<NamedValues> outputs = run("body", named);
  return outputs ? std::optional(pick(*outputs, body.outputs)) : std::nullopt;
}

void step_loop(const Submodel::Node& node, const NamedValues& operands, const SubgraphRun& run) {
  const auto operand = [&](size_t index, int64_t otherwise) {
    const bool given = index < node.inputs.size() && !node.inputs[index].empty();
    return given ? integer_in(operands.at(node.inputs[index])) : otherwise;
  };
  const bool has_condition = node.inputs.size() > 1 && !node.inputs[1].empty();
  List state =
      pick(operands, std::span(node.inputs).subspan(std::min<size_t>(2, node.inputs.size())));
  state.insert(state.begin(), scalar(ElementType::boolean, operand(1, 1)));
  for (int64_t i = 0; i < std::min(operand(0, INT64_MAX), most_iterations); ++i) {
    if (has_condition && integer_in(state[0]) == 0) return;
    List inputs = state;
    inputs.insert(inputs.begin(), scalar(ElementType::i64, i));
    const std::optional<List> outputs = run_body(node, inputs, run);
    if (!outputs) return;
    std::copy_n(outputs->begin(), state.size(), state.begin());
  }
}

void step_scan(const Submodel::Node& node, const NamedValues& operands, const SubgraphRun& run) {
  const auto setting = [&](const std::string& attribute, size_t index) {
    return node.integers.contains(attribute) ? node.integers.at(attribute).at(index) : 0;
  };
  // Opset 8 has lengths and a batch axis besides.
  if (node.inputs.size() != node.subgraphs.at("body").inputs.size()) return;
  const List given = pick(operands, node.inputs);
  const size_t states = given.size() - setting("num_scan_inputs", 0);
  List inputs = given;
  for (int64_t i = 0; i < most_iterations; ++i) {
    for (size_t k = states; k < given.size(); ++k) {
      const Constant& all = given[k].tensors.front();
      std::vector<int64_t> shape(all.shape().begin(), all.shape().end());
      const size_t axis = (setting("scan_input_axes", k - states) + shape.size()) % shape.size();
      if (i == shape[axis]) return;
      const int64_t at =
          setting("scan_input_directions", k - states) == 0 ? i : shape[axis] - 1 - i;
      shape.erase(shape.begin() + axis);
      inputs[k] = {.tensors = {all.sliced(axis, at, 1).reshaped(Shape(shape))}};
    }
    const std::optional<List> outputs = run_body(node, inputs, run);
    if (!outputs) return;
    std::copy_n(outputs->begin(), states, inputs.begin());
  }
}

}  // namespace

void step_through(const Submodel::Node& node, const NamedValues& operands, const SubgraphRun& run) {
  if (node.type == "If") {
    run(integer_in(operands.at(node.inputs[0])) != 0 ? "then_branch" : "else_branch", {});
  }
  if (node.type == "Loop") step_loop(node, operands, run);
  if (node.type == "Scan") step_scan(node, operands, run);
}

}  // namespace pith::verify

#include "tools/cli/contents/value_types.h"

#include <fmt/format.h>

#include "optimizer/errors/error.h"
#include "optimizer/ir/inference.h"
#include "optimizer/ir/queries.h"

namespace pith::cli {
namespace {

using runtime::ValueId;

/// Among the changing axes, says that the rank changes.
constexpr size_t whole_shape = SIZE_MAX;

}  // namespace

InputSizes declared_sizes(const runtime::LoadedModel& model) {
  InputSizes sizes;
  for (const runtime::LoadedModel::Port& input : model.inputs) sizes.push_back(input.sizes);
  return sizes;
}

ValueTypes::ValueTypes(const runtime::LoadedModel& model)
    : ValueTypes(model, declared_sizes(model)) {}

ValueTypes::ValueTypes(const runtime::LoadedModel& model, const InputSizes& sizes) : model_(model) {
  for (const auto [element, container] : model.values) {
    values_.push_back(&module_.body().add_argument({.element = element, .container = container}));
  }
  for (ValueId id = 0; id < model.constants.size(); ++id) {
    const runtime::Tensor& tensor = model.constants[id].tensor;
    if (tensor.encoding != nullptr) {
      values_[id]->type = Type::tensor(tensor.element, tensor.shape);
    } else if (tensor.container == Container::tensor) {
      values_[id] =
          &module_.constant(Constant::view(tensor.element, tensor.shape, tensor.data, nullptr));
    }
  }
  const Subgraph& main = model.subgraphs.front();
  for (size_t i = 0; i < sizes.size(); ++i) {
    values_[main.arguments[i]]->type = input_type(model.inputs[i], sizes[i]);
  }
  for (const runtime::LoadedModel::State& state : model.states) {
    std::optional<std::vector<Size>>& shape = values_[main.arguments[state.input]]->type.shape;
    shape = state.stored(*shape);
  }
  infer_nodes(main);
}

Type ValueTypes::input_type(const runtime::LoadedModel::Port& port,
                            std::span<const int64_t> sizes) {
  Type type = {.element = port.type.element, .container = port.type.container};
  if (port.has_rank || !sizes.empty()) type.shape.emplace(sizes.begin(), sizes.end());
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] != runtime::LoadedModel::Port::unknown) continue;
    const std::string name = port.has_rank ? port.size_names[axis] : "";
    const Size symbol = module_.sizes().dimension(name);
    (*type.shape)[axis] = name.empty() ? symbol : named_sizes_.emplace(name, symbol).first->second;
  }
  return type;
}

void ValueTypes::bind(const Subgraph& graph, std::span<const ValueId> operands) {
  for (size_t i = 0; i < operands.size(); ++i) {
    values_[graph.arguments[i]]->type = values_[operands[i]]->type;
    values_[graph.arguments[i]]->contents = contents_of(*values_[operands[i]]);
  }
}

void ValueTypes::infer_nodes(const Subgraph& graph) {
  for (const runtime::NodeId id : graph.nodes) {
    const Node& node = model_.nodes[id];
    for (const ValueId result : node.results) {
      values_[result]->type.shape.reset();
      values_[result]->contents.reset();
    }
    try {
      switch (node.op) {
        case Op::if_: infer_if(node); break;
        case Op::while_: infer_while(node); break;
        case Op::custom:
        case Op::fail: break;
        default: infer_kernel(node);
      }
    } catch (const Error& error) {
      if (failure_.empty()) failure_ = fmt::format("{}: {}", node.origin, error.what());
    }
  }
}

void ValueTypes::infer_kernel(const Node& node) {
  Values operands;
  for (const ValueId id : node.operands) {
    operands.push_back(id == runtime::no_value ? nullptr : values_[id]);
  }
  std::vector<Inferred> results = infer({node.op, node.attributes, operands, module_.sizes()});
  for (size_t i = 0; i < results.size(); ++i) {
    values_[node.results[i]]->type = std::move(results[i].type);
    values_[node.results[i]]->contents = std::move(results[i].contents);
  }
}

void ValueTypes::infer_if(const Node& node) {
  const auto condition = contents_of(*values_[node.operands[0]]);
  const bool is_decided = condition && condition->size() == 1 && condition->front().is_constant();
  bool is_first = true;
  for (const uint32_t index : node.subgraphs) {
    const Subgraph& branch = model_.subgraphs[index];
    const std::string earlier_failure = failure_;
    bind(branch, std::span(node.operands).subspan(1));
    infer_nodes(branch);
    if (is_decided && (condition->front().value() != 0) != (index == node.subgraphs[0])) {
      failure_ = earlier_failure;
      continue;
    }
    for (size_t i = 0; i < branch.results.size(); ++i) {
      Type& type = values_[node.results[i]]->type;
      const Type& yielded = values_[branch.results[i]]->type;
      type = is_first ? yielded : join(type, yielded, module_.sizes());
    }
    is_first &= branch.results.empty();
  }
}

void ValueTypes::infer_while(const Node& node) {
  const Subgraph& condition = model_.subgraphs[node.subgraphs[0]];
  const Subgraph& body = model_.subgraphs[node.subgraphs[1]];
  const std::vector<ValueId> arguments(body.arguments.begin(), body.arguments.end());
  const std::string earlier_failure = failure_;
  for (bool widened = true; std::exchange(widened, false);) {
    failure_ = earlier_failure;
    bind(body, node.operands);
    for (size_t i = 0; i < node.results.size(); ++i) open_changing_sizes(arguments[i]);
    infer_nodes(body);
    for (size_t i = 0; i < body.results.size(); ++i) {
      widened |= note_changes(arguments[i], values_[body.results[i]]->type);
    }
  }
  bind(condition, arguments);
  infer_nodes(condition);
  for (size_t i = 0; i < node.results.size(); ++i) {
    values_[node.results[i]]->type = values_[arguments[i]]->type;
  }
}

void ValueTypes::open_changing_sizes(ValueId state) {
  Type& type = values_[state]->type;
  values_[state]->contents.reset();
  type.vacant = false;
  for (const size_t axis : changing_axes_[state]) {
    if (!type.ranked() || axis >= type.rank()) return type.shape.reset();
    (*type.shape)[axis] = module_.sizes().dimension();
  }
}

/// Returns whether any is new.
bool ValueTypes::note_changes(ValueId state, const Type& next) {
  const Type& type = values_[state]->type;
  std::set<size_t>& axes = changing_axes_[state];
  if (!type.ranked()) return false;
  if (!next.has_rank(type.rank())) return axes.insert(whole_shape).second;
  const size_t known = axes.size();
  for (size_t axis = 0; axis < type.rank(); ++axis) {
    if (type.size(axis) != next.size(axis)) axes.insert(axis);
  }
  return axes.size() != known;
}

}  // namespace pith::cli

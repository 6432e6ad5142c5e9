#include "converter/onnx/node_import.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <onnx/defs/schema.h>

#include <algorithm>

#include "converter/onnx/declared_type.h"
#include "converter/onnx/graph_import.h"
#include "converter/onnx/importer_table.h"

namespace pith {
namespace {

using onnx::AttributeProto;

/// Early exporters did not state an attribute's kind. An empty list then has none.
AttributeProto::AttributeType kind_of(const AttributeProto& attribute) {
  if (attribute.type() != AttributeProto::UNDEFINED) return attribute.type();
  if (attribute.has_i()) return AttributeProto::INT;
  if (attribute.has_f()) return AttributeProto::FLOAT;
  if (attribute.has_s()) return AttributeProto::STRING;
  if (attribute.has_t()) return AttributeProto::TENSOR;
  if (attribute.has_g()) return AttributeProto::GRAPH;
  if (!attribute.ints().empty()) return AttributeProto::INTS;
  if (!attribute.floats().empty()) return AttributeProto::FLOATS;
  if (!attribute.strings().empty()) return AttributeProto::STRINGS;
  return AttributeProto::UNDEFINED;
}

std::string_view name_of_kind(int kind) {
  switch (kind) {
    case AttributeProto::INT: return "an integer";
    case AttributeProto::FLOAT: return "a float";
    case AttributeProto::STRING: return "a string";
    case AttributeProto::TENSOR: return "a tensor";
    case AttributeProto::SPARSE_TENSOR: return "a sparse tensor";
    case AttributeProto::GRAPH: return "a graph";
    case AttributeProto::TYPE_PROTO: return "a type";
    case AttributeProto::INTS: return "a list of integers";
    case AttributeProto::FLOATS: return "a list of floats";
    case AttributeProto::STRINGS: return "a list of strings";
    case AttributeProto::UNDEFINED: return "empty";
    default: return "another kind of list";
  }
}

/// Whether ONNX's schema gives the attribute `name` this value by default.
bool is_default(const onnx::NodeProto& node, int64_t opset, const std::string& name,
                const AttributeProto& value) {
  const std::string_view domain = canonical_domain(node.domain());
  if (opset > latest_opset(domain)) return false;
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(
      node.op_type(), static_cast<int>(opset), std::string(domain == domain::onnx ? "" : domain));
  if (schema == nullptr || !schema->attributes().contains(name)) return false;
  const AttributeProto& usual = schema->attributes().at(name).default_value;
  return usual.has_type() && kind_of(value) == usual.type() && value.i() == usual.i() &&
         value.f() == usual.f() && value.s() == usual.s() &&
         std::ranges::equal(value.ints(), usual.ints()) &&
         std::ranges::equal(value.floats(), usual.floats()) &&
         std::ranges::equal(value.strings(), usual.strings());
}

}  // namespace

NodeImport::NodeImport(GraphImport& graph, const onnx::NodeProto& proto, int64_t opset,
                       Values operands)
    : graph_(graph), proto_(proto), opset_(opset), operands_(std::move(operands)) {
  while (!operands_.empty() && operands_.back() == nullptr) operands_.pop_back();
  results_.resize(proto.output_size());
  operands_read_.resize(operands_.size());
  attributes_read_.resize(proto.attribute_size());
}

std::string_view NodeImport::op_type() const { return proto_.op_type(); }

Builder& NodeImport::builder() const { return graph_.builder(); }

Value& NodeImport::input(size_t index) {
  Value* operand = optional_input(index);
  if (operand == nullptr) invalid("{} needs an operand at position {}", op_type(), index);
  return *operand;
}

Value* NodeImport::optional_input(size_t index) {
  if (index >= operands_.size()) return nullptr;
  operands_read_[index] = true;
  return operands_[index];
}

Values NodeImport::inputs(size_t first) {
  Values operands;
  for (size_t index = first; index < operands_.size(); ++index) operands.push_back(&input(index));
  return operands;
}

const Constant& NodeImport::constant_input(size_t index, std::string_view role) {
  const Constant* constant = input(index).constant();
  if (constant == nullptr) {
    unsupported(
        "the operand `{}` of {} must be known at conversion time. If it comes from an input, give "
        "that a value with --set, or a shape with --shape",
        role, op_type());
  }
  return *constant;
}

size_t NodeImport::rank_of(const Value& value) const {
  if (!value.type.is_tensor())
    invalid("{} takes a tensor, not {}", op_type(), to_string(value.type));
  if (!value.type.ranked()) {
    unsupported(
        "the rank of an operand of {} must be known at conversion time. Give the inputs' shapes "
        "with --shape",
        op_type());
  }
  return value.type.rank();
}

size_t NodeImport::axis_in(int64_t axis, size_t rank) const {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) {
    throw TypeError("{} has the axis {}, but the rank is {}", op_type(), axis, rank);
  }
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

bool NodeImport::has(std::string_view name) const {
  return graph_.attribute(proto_, name).proto != nullptr;
}

const AttributeProto* NodeImport::find(std::string_view name) {
  for (int index = 0; index < proto_.attribute_size(); ++index) {
    if (proto_.attribute(index).name() != name) continue;
    attributes_read_[index] = true;
    return graph_.scope().resolve(proto_.attribute(index)).proto;
  }
  return nullptr;
}

const AttributeProto& NodeImport::require(std::string_view name, int kind) {
  const AttributeProto* attribute = find(name);
  if (attribute == nullptr) invalid("{} needs the attribute `{}`", op_type(), name);
  const int actual = kind_of(*attribute);
  const bool is_list = kind >= AttributeProto::FLOATS && kind <= AttributeProto::STRINGS;
  if (actual != kind && !(is_list && actual == AttributeProto::UNDEFINED)) {
    invalid("the attribute `{}` of {} is {}, and should be {}", name, op_type(),
            name_of_kind(actual), name_of_kind(kind));
  }
  return *attribute;
}

int64_t NodeImport::integer(std::string_view name, std::optional<int64_t> fallback) {
  return fallback && !has(name) ? *fallback : require(name, AttributeProto::INT).i();
}

float NodeImport::real(std::string_view name, std::optional<float> fallback) {
  return fallback && !has(name) ? *fallback : require(name, AttributeProto::FLOAT).f();
}

std::string NodeImport::text(std::string_view name, std::optional<std::string_view> fallback) {
  if (fallback && !has(name)) return std::string(*fallback);
  return require(name, AttributeProto::STRING).s();
}

std::vector<int64_t> NodeImport::integers(std::string_view name) {
  const auto& list = require(name, AttributeProto::INTS).ints();
  return {list.begin(), list.end()};
}

std::vector<int64_t> NodeImport::integers(std::string_view name, std::vector<int64_t> fallback) {
  return has(name) ? integers(name) : std::move(fallback);
}

std::vector<float> NodeImport::reals(std::string_view name) {
  const auto& list = require(name, AttributeProto::FLOATS).floats();
  return {list.begin(), list.end()};
}

std::vector<float> NodeImport::reals(std::string_view name, std::vector<float> fallback) {
  return has(name) ? reals(name) : std::move(fallback);
}

std::vector<std::string> NodeImport::texts(std::string_view name) {
  const auto& list = require(name, AttributeProto::STRINGS).strings();
  return {list.begin(), list.end()};
}

std::vector<std::string> NodeImport::texts(std::string_view name,
                                           std::vector<std::string> fallback) {
  return has(name) ? texts(name) : std::move(fallback);
}

Constant NodeImport::tensor(std::string_view name) {
  TensorReader& tensors = graph_.model().file.tensors();
  if (const AttributeProto* attribute = find(name); attribute && attribute->has_sparse_tensor()) {
    return tensors.read(attribute->sparse_tensor());
  }
  return tensors.read(require(name, AttributeProto::TENSOR).t());
}

ElementType NodeImport::element(std::string_view name, std::optional<ElementType> fallback) {
  const AttributeProto* attribute = find(name);
  if (attribute == nullptr && fallback) return *fallback;
  onnx::TensorProto::DataType named = onnx::TensorProto::UNDEFINED;
  if (attribute != nullptr && onnx::TensorProto::DataType_Parse(attribute->s(), &named)) {
    return declared_element(named);
  }
  return declared_element(integer(name));
}

Type NodeImport::type(std::string_view name) {
  return declared_type(require(name, AttributeProto::TYPE_PROTO).tp(), builder().module().sizes());
}

const onnx::GraphProto& NodeImport::subgraph(std::string_view name) {
  const AttributeProto& attribute = require(name, AttributeProto::GRAPH);
  if (!attribute.has_g()) invalid("the attribute `{}` of {} holds no graph", name, op_type());
  return attribute.g();
}

size_t NodeImport::choose(std::string_view name, const std::vector<std::string_view>& spellings) {
  const std::string given = text(name, spellings.front());
  const auto found = std::ranges::find(spellings, given);
  if (found == spellings.end()) {
    unsupported("the attribute `{}` of {} is {:?}, which is none of {}", name, op_type(), given,
                fmt::join(spellings, ", "));
  }
  return static_cast<size_t>(found - spellings.begin());
}

bool NodeImport::has_output(size_t index) const {
  return index < results_.size() && !proto_.output(static_cast<int>(index)).empty();
}

void NodeImport::set_output(size_t index, Value& value) {
  if (has_output(index)) results_[index] = &value;
}

void NodeImport::set_outputs(const Values& values) {
  for (size_t index = 0; index < values.size(); ++index) {
    if (has_output(index)) results_[index] = values[index];
  }
}

void NodeImport::warn(std::string_view message) const {
  graph_.model().diagnostics.warn(graph_.where(), message);
}

Values NodeImport::finish() {
  std::vector<std::string_view> unread;
  for (int index = 0; index < proto_.attribute_size(); ++index) {
    const AttributeProto& attribute = proto_.attribute(index);
    const AttributeProto* value = graph_.scope().resolve(attribute).proto;
    if (attributes_read_[index] || value == nullptr) continue;
    if (find(attribute.name()); !attributes_read_[index]) {
      invalid("the attribute `{}` of {} is given twice", attribute.name(), op_type());
    }
    if (!is_default(proto_, opset_, attribute.name(), *value))
      unread.emplace_back(attribute.name());
  }
  if (!unread.empty()) {
    unsupported("the attribute{} `{}` of {} {} not supported at opset {}",
                unread.size() > 1 ? "s" : "", fmt::join(unread, "`, `"), op_type(),
                unread.size() > 1 ? "are" : "is", opset_);
  }
  for (size_t index = 0; index < operands_.size(); ++index) {
    if (operands_[index] != nullptr && !operands_read_[index]) {
      invalid("{} takes no operand at position {}", op_type(), index);
    }
  }
  for (size_t index = 0; index < results_.size(); ++index) {
    if (has_output(index) && results_[index] == nullptr) {
      invalid("{} has no result at position {}", op_type(), index);
    }
  }
  return std::move(results_);
}

}  // namespace pith

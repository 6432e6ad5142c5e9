#include "converter/onnx/string_numbering.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <functional>
#include <ranges>
#include <set>
#include <unordered_set>

#include "converter/onnx/importer_table.h"
#include "converter/onnx/model_inputs.h"
#include "converter/onnx/node_editing.h"
#include "converter/onnx/topology.h"
#include "optimizer/ir/formula.h"

namespace pith {
namespace {

using onnx::NodeProto;
using onnx::TensorProto;
using Texts = std::vector<std::string>;

bool holds_strings(const TensorProto& tensor) {
  return tensor.data_type() == TensorProto::STRING && !tensor.has_raw_data() &&
         !tensor.has_segment() && tensor.external_data().empty();
}

int element_of(const onnx::ValueInfoProto& value) { return value.type().tensor_type().elem_type(); }

bool is_whole_number(int64_t element) {
  const std::optional<ElementType> type = element_type_numbered(element);
  return type && is_integer(*type) && type != ElementType::u64;
}

/// This check spares most models the rest of the work.
bool may_have_labels(const onnx::GraphProto& graph) {
  const auto is_strings = [](const onnx::AttributeProto& attribute) {
    return attribute.name().starts_with("value_string") || holds_strings(attribute.t());
  };
  const auto may_make_them = [&](const NodeProto& node) {
    return node.domain() == domain::ml || std::ranges::any_of(node.attribute(), is_strings);
  };
  return std::ranges::count(graph.input(), TensorProto::STRING, element_of) > 0 ||
         std::ranges::any_of(graph.initializer(), holds_strings) ||
         std::ranges::any_of(graph.node(), may_make_them);
}

/// Returns the operands whose elements a node hands on unchanged, if that is all it does.
std::span<const std::string* const> moved_operands(const NodeProto& node) {
  static const std::set<std::string_view> of_the_first = {
      "Compress", "Expand",   "Flatten",   "Gather",    "GatherElements",
      "GatherND", "Identity", "Reshape",   "Slice",     "Split",
      "Squeeze",  "Tile",     "Transpose", "Unsqueeze", "ai.onnx.ml.ArrayFeatureExtractor"};
  const std::span<const std::string* const> all(node.input().data(), node.input().size());
  const std::string name = operator_name(node);
  if (all.empty() || name == "Concat") return all;
  if (name == "Where") return all.subspan(1);
  return all.first(of_the_first.contains(name) ? 1 : 0);
}

/// Lists of distinct strings that can be merged before they are filled: a union-find.
class Vocabularies {
 public:
  using Id = size_t;

  Id add() {
    lists_.push_back({.parent = lists_.size()});
    return lists_.back().parent;
  }

  /// Makes the two one list. Both must still be empty.
  void merge(Id first, Id second) {
    const Id root = root_of(first);
    lists_[root_of(second)].parent = root;
  }

  /// Returns the index of a string, which is appended if it is new.
  int64_t number(Id id, const std::string& text) {
    List& list = lists_[root_of(id)];
    const auto [entry, is_new] = list.indices.try_emplace(text, list.texts.size());
    if (is_new) list.texts.push_back(text);
    return entry->second;
  }

  const Texts& texts(Id id) { return lists_[root_of(id)].texts; }

 private:
  struct List {
    Id parent;
    Texts texts;
    std::unordered_map<std::string, int64_t> indices;
  };

  Id root_of(Id id) {
    while (lists_[id].parent != id) {
      lists_[id].parent = lists_[lists_[id].parent].parent;
      id = lists_[id].parent;
    }
    return id;
  }

  std::vector<List> lists_;
};

class Numberer {
 public:
  explicit Numberer(onnx::ModelProto& model) : model_(model), graph_(*model.mutable_graph()) {}

  Numbering run() && {
    define_sources();
    for (const NodeProto* node : topologies_.of(graph_).nodes) visit(*const_cast<NodeProto*>(node));
    for (const auto& edit : edits_) edit();
    for (NodeProto* cast : casts_) look_up_decimals(*cast);
    if (has_new_encoders_) import_at_least(model_, domain::ml, 2);
    label_ports();
    return std::move(numbering_);
  }

 private:
  /// A value that holds strings.
  struct Strings {
    Vocabularies::Id vocabulary;
    /// Whether it may hold strings that the model does not name.
    bool is_open;
  };

  bool is_strings(const std::string& name) const { return strings_.contains(name); }
  bool reads_strings(const NodeProto& node) const {
    return node.input_size() > 0 && is_strings(node.input(0));
  }

  Strings define(const std::string& name, bool is_open = false) {
    return strings_.try_emplace(name, Strings{vocabularies_.add(), is_open}).first->second;
  }

  void refuse(const NodeProto& node, std::string cause) {
    numbering_.refusals.emplace(&node, std::move(cause));
  }

  // A vocabulary may yet merge with another, so these edits wait until all nodes have been seen.

  void number(TensorProto& tensor, Strings value) {
    edits_.emplace_back([=, this, &tensor] {
      for (const std::string& text : tensor.string_data()) {
        tensor.add_int64_data(vocabularies_.number(value.vocabulary, text));
      }
      tensor.clear_string_data();
      tensor.set_data_type(TensorProto::INT64);
    });
  }

  void number(NodeProto& node, std::string_view attribute, Texts texts, Strings value) {
    edits_.emplace_back([=, this, &node, texts = std::move(texts)] {
      std::vector<int64_t> numbers;
      for (const auto& text : texts)
        numbers.push_back(vocabularies_.number(value.vocabulary, text));
      set_attribute(node, attribute, numbers);
    });
  }

  void number(NodeProto& node, std::string_view attribute, std::string text, Strings value) {
    edits_.emplace_back([=, this, &node, text = std::move(text)] {
      set_attribute(node, attribute, vocabularies_.number(value.vocabulary, text));
    });
  }

  void define_sources() {
    for (const onnx::ValueInfoProto* input : true_inputs(model_)) {
      if (element_of(*input) == TensorProto::STRING) define(input->name(), true);
    }
    for (TensorProto& tensor : *graph_.mutable_initializer()) {
      if (holds_strings(tensor)) number(tensor, define(tensor.name()));
    }
    for (const auto* values : {&graph_.input(), &graph_.value_info()}) {
      for (const onnx::ValueInfoProto& value : *values) {
        if (is_whole_number(element_of(value))) integers_.insert(value.name());
      }
    }
  }

  void visit(NodeProto& node) {
    const std::string name = operator_name(node);
    if (node.output_size() == 0) return;
    if (name == "Identity" && node.input_size() == 1 && maps_.contains(node.input(0))) {
      maps_.emplace(node.output(0), maps_.at(node.input(0)));
      return;
    }
    if (name == "Shape" || name == "Size") return check_reads(node, reads_strings(node));
    if (name == "Constant") return visit_constant(node);
    if (name == "Cast") return check_reads(node, visit_cast(node));
    if (name == "ai.onnx.ml.OneHotEncoder") return check_reads(node, visit_one_hot(node));
    if (name == "ai.onnx.ml.LabelEncoder" || name == "ai.onnx.ml.CategoryMapper") {
      return check_reads(node, visit_encoder(node));
    }
    if (name == "ai.onnx.ml.ZipMap") visit_zip_map(node);
    if (node.domain() == domain::ml && name.ends_with("Classifier")) visit_classifier(node);
    check_reads(node, false, visit_mover(node));
  }

  /// Refuses a node that reads maps, or strings that it was not found to take.
  void check_reads(const NodeProto& node, bool takes_first,
                   std::span<const std::string* const> taken = {}) {
    std::vector<std::string> others;
    for (const std::string& operand : node.input() | std::views::drop(takes_first ? 1 : 0)) {
      if (std::ranges::count(taken, &operand) == 0) others.push_back(operand);
    }
    for (const auto& [attribute, graph] : subgraphs_of(node)) {
      for (const std::string_view name : topologies_.of(*graph).captures) others.emplace_back(name);
    }
    if (std::ranges::any_of(others, [&](const auto& name) { return maps_.contains(name); })) {
      refuse(node, "the maps of a ZipMap can only be an output of the model");
    }
    if (std::ranges::any_of(others, [&](const auto& name) { return is_strings(name); })) {
      refuse(node,
             "string tensors can only be a classifier's labels or an encoder's categories. Keep "
             "text processing outside the model");
    }
  }

  /// Returns the operands whose strings it hands on.
  std::span<const std::string* const> visit_mover(const NodeProto& node) {
    const auto moved = moved_operands(node);
    if (moved.empty()) return {};
    if (integers_.contains(*moved[0])) integers_.insert(node.output().begin(), node.output().end());
    if (!std::ranges::all_of(moved, [&](const auto* name) { return is_strings(*name); })) return {};
    Strings all = strings_.at(*moved[0]);
    for (const std::string* name : moved) {
      vocabularies_.merge(all.vocabulary, strings_.at(*name).vocabulary);
      all.is_open |= strings_.at(*name).is_open;
    }
    for (const std::string& result : node.output()) {
      if (!result.empty()) strings_.emplace(result, all);
    }
    return moved;
  }

  void visit_constant(NodeProto& node) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (holds_strings(attribute.t())) number(*attribute.mutable_t(), define(node.output(0)));
    }
    if (const auto list = take_attribute(node, "value_strings")) {
      number(node, "value_ints", strings_in(*list), define(node.output(0)));
    } else if (const auto one = take_attribute(node, "value_string")) {
      number(node, "value_int", one->s(), define(node.output(0)));
    }
  }

  void visit_classifier(NodeProto& node) {
    Texts labels = take_strings(node, {"classlabels_strings"});
    if (labels.empty()) return;
    const bool is_tree = node.op_type().starts_with("Tree");
    const Strings label =
        node.output(0).empty() ? Strings{vocabularies_.add(), false} : define(node.output(0));
    number(node, is_tree ? "classlabels_int64s" : "classlabels_ints", std::move(labels), label);
  }

  void visit_zip_map(const NodeProto& node) {
    Labels labels = {Labels::Kind::string_keys,
                     strings_in(attribute_of(node, "classlabels_strings"))};
    if (labels.texts.empty()) {
      labels.kind = Labels::Kind::integer_keys;
      for (const int64_t key : attribute_of(node, "classlabels_int64s").ints()) {
        labels.texts.push_back(std::to_string(key));
      }
    }
    maps_.emplace(node.output(0), std::move(labels));
  }

  // These three return whether the node takes strings.

  bool visit_one_hot(NodeProto& node) {
    Texts categories = reads_strings(node) ? take_strings(node, {"cats_strings"}) : Texts();
    if (categories.empty()) return false;
    number(node, "cats_int64s", std::move(categories), strings_.at(node.input(0)));
    return true;
  }

  bool visit_encoder(NodeProto& node) {
    if (node.op_type() == "CategoryMapper") {
      const auto numbers = take_attribute(node, "cats_int64s").value_or(onnx::AttributeProto());
      modernize(node, take_strings(node, {"cats_strings"}),
                {numbers.ints().begin(), numbers.ints().end()});
    } else if (const auto classes = take_attribute(node, "classes_strings")) {
      modernize(node, strings_in(*classes), consecutive(0, classes->strings_size()));
    }
    if (Texts values = take_strings(node, {"values_strings", "values_tensor"}); !values.empty()) {
      const Strings result = define(node.output(0));
      const Texts otherwise = take_strings(node, {"default_tensor", "default_string"});
      number(node, "values_int64s", std::move(values), result);
      number(node, "default_int64", otherwise.empty() ? "_Unused" : otherwise[0], result);
    }
    Texts keys =
        reads_strings(node) ? take_strings(node, {"keys_strings", "keys_tensor"}) : Texts();
    if (keys.empty()) return false;
    number(node, "keys_int64s", std::move(keys), strings_.at(node.input(0)));
    return true;
  }

  bool visit_cast(NodeProto& node) {
    const int64_t to = attribute_of(node, "to").i();
    if (is_whole_number(to)) integers_.insert(node.output(0));
    if (to != TensorProto::STRING || node.input_size() != 1) return false;
    set_attribute(node, "to", int64_t{TensorProto::INT64});
    if (reads_strings(node)) {
      strings_.emplace(node.output(0), strings_.at(node.input(0)));
      return true;
    }
    define(node.output(0), true);
    if (integers_.contains(node.input(0))) {
      casts_.push_back(&node);
    } else {
      refuse(node, "only integers can be cast to strings. Give this column an encoder of its own");
    }
    return false;
  }

  /// Turns an encoder whose operand decides which way it maps into today's LabelEncoder.
  void modernize(NodeProto& node, const Texts& texts, const std::vector<int64_t>& numbers) {
    set_attribute(node, reads_strings(node) ? "keys_strings" : "values_strings", texts);
    set_attribute(node, reads_strings(node) ? "values_int64s" : "keys_int64s", numbers);
    make_encoder(node);
  }

  /// Cast(integers) to strings -> LabelEncoder(integers), with the vocabulary's decimals as keys.
  void look_up_decimals(NodeProto& cast) {
    const Texts& texts = vocabularies_.texts(strings_.at(cast.output(0)).vocabulary);
    std::vector<int64_t> keys;
    std::vector<int64_t> indices;
    for (int64_t index = 0; index < std::ssize(texts); ++index) {
      int64_t key = 0;
      std::from_chars(texts[index].data(), texts[index].data() + texts[index].size(), key);
      if (std::to_string(key) != texts[index]) continue;
      keys.push_back(key);
      indices.push_back(index);
    }
    cast.clear_attribute();
    set_attribute(cast, "keys_int64s", keys);
    set_attribute(cast, "values_int64s", indices);
    set_attribute(cast, "default_int64", Labels::unknown);
    make_encoder(cast);
  }

  void make_encoder(NodeProto& node) {
    node.set_domain(std::string(domain::ml));
    node.set_op_type("LabelEncoder");
    has_new_encoders_ = true;
  }

  Labels labels_of(const std::string& value) {
    return {Labels::Kind::strings, vocabularies_.texts(strings_.at(value).vocabulary)};
  }

  void label_ports() {
    auto& [inputs, outputs] = numbering_.labels;
    for (const onnx::ValueInfoProto* input : true_inputs(model_)) {
      if (element_of(*input) == TensorProto::STRING)
        inputs[input->name()] = labels_of(input->name());
    }
    for (const onnx::ValueInfoProto& output : graph_.output()) {
      const std::string& name = output.name();
      if (maps_.contains(name)) outputs[name] = maps_.at(name);
      if (!is_strings(name)) continue;
      outputs[name] = labels_of(name);
      if (strings_.at(name).is_open) numbering_.open_outputs.push_back(name);
    }
    for (auto* values :
         {graph_.mutable_input(), graph_.mutable_output(), graph_.mutable_value_info()}) {
      for (onnx::ValueInfoProto& value : *values) {
        if (element_of(value) != TensorProto::STRING || !is_strings(value.name())) continue;
        value.mutable_type()->mutable_tensor_type()->set_elem_type(TensorProto::INT64);
      }
    }
  }

  onnx::ModelProto& model_;
  onnx::GraphProto& graph_;
  Topologies topologies_;
  Vocabularies vocabularies_;
  /// These three are keyed by the value's name.
  std::unordered_map<std::string, Strings> strings_;
  std::unordered_map<std::string, Labels> maps_;
  std::unordered_set<std::string> integers_;
  std::vector<std::function<void()>> edits_;
  /// The casts of integers to strings.
  std::vector<NodeProto*> casts_;
  bool has_new_encoders_ = false;
  Numbering numbering_;
};

}  // namespace

Numbering number_strings(onnx::ModelProto& model) {
  return may_have_labels(model.graph()) ? Numberer(model).run() : Numbering();
}

ImportOptions with_indices(ImportOptions options, const PortLabels& labels) {
  for (auto& [name, text] : options.values) {
    const Labels* known = labels.of_input(name);
    if (known == nullptr) continue;
    Texts strings;
    for (const auto part : std::views::split(text, ','))
      strings.emplace_back(part.begin(), part.end());
    if (strings.empty()) strings.emplace_back();
    const Constant indices = known->indices_of(strings, {std::ssize(strings)});
    text = fmt::to_string(fmt::join(indices.integers(), ","));
  }
  return options;
}

}  // namespace pith

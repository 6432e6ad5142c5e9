// Text from the model is always a value of the JSON, and never a key.
#include "tools/page/page_data.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "converter/pith/description.h"
#include "optimizer/ir/text.h"
#include "tools/page/lifetimes.h"
#include "tools/report/costs_text.h"

namespace pith {
namespace {

constexpr int64_t most_shown_elements = 8;

Json pairs_of(const auto& pairs) {
  return list_of(pairs, [](const auto& pair) {
    const auto& [first, second] = pair;
    return Json::array({first, second});
  });
}

Json ids_of(const auto& ids) {
  return list_of(ids, [](uint32_t id) { return id == runtime::no_value ? Json() : Json(id); });
}

std::string first_elements(const Constant& constant) {
  const Constant start = constant.piece(0, std::min(constant.count(), most_shown_elements));
  std::vector<std::string> texts;
  for (int64_t i = 0; i < start.count(); ++i) {
    const ElementType element = start.element();
    texts.push_back(is_real(element)       ? fmt::format("{:.5g}", start.real(i))
                    : is_unsigned(element) ? fmt::to_string(static_cast<uint64_t>(start.integer(i)))
                                           : fmt::to_string(start.integer(i)));
  }
  if (start.count() < constant.count()) texts.emplace_back("...");
  return fmt::to_string(fmt::join(texts, ", "));
}

Json values_of(const PageSubject& subject) {
  const std::vector<StoredWeight> weights = read_weights(subject.model);
  Json values = Json::array();
  for (const Value* value : subject.graph.values) {
    const size_t id = values.size();
    const Type& at_example = subject.example.graph.values[id]->type;
    Json json = {{"type", to_string(value->type)}};
    if (!value->name.empty()) json["name"] = value->name;
    if (const Constant* constant = value->constant()) {
      json["encoding"] = weights[id].encoding;
      json["bytes"] = weights[id].bytes;
      json["elements"] = first_elements(*constant);
    } else if (!value->type.fixed_shape() && at_example.fixed_shape()) {
      json["example"] = to_string(at_example);
    }
    values.push_back(std::move(json));
  }
  return values;
}

/// Things refer to each other by the file's numbers, as the memory plan does.
Json nodes_of(const PageSubject& subject) {
  Json nodes = Json::array();
  for (const Node* node : subject.graph.nodes) {
    const runtime::LoadedModel::Node& stored = subject.model.get()->nodes[nodes.size()];
    nodes.push_back({{"operator", name_of(node->op())},
                     {"origins", node->origins},
                     {"operands", ids_of(stored.operands)},
                     {"results", ids_of(stored.results)},
                     {"attributes", pairs_of(attribute_texts(*node))}});
    if (!node->regions().empty()) nodes.back()["subgraphs"] = stored.subgraphs;
  }
  return nodes;
}

Json memory_of(const PageSubject& subject) {
  const StoredModel::Costs& costs = subject.example.costs;
  const Lifetimes lifetimes =
      find_lifetimes(*subject.model.get(), subject.example.graph, costs.threads);
  const auto tensor = [](const Lifetimes::Tensor& each) {
    return Json{
        {"value", each.value}, {"bytes", each.bytes}, {"first", each.first}, {"last", each.last}};
  };
  return {{"example_sizes", subject.example.choices},
          {"failure", subject.example.graph.failure},
          {"planned", costs.working_bytes ? Json(*costs.working_bytes) : Json()},
          {"scope", costs.working_bytes ? scope_of_memory(costs) : why_unknown(costs)},
          {"steps", lifetimes.steps},
          {"tensors", list_of(lifetimes.tensors, tensor)},
          {"unsized", lifetimes.unsized}};
}

Json json_of(const SourceReport& conversion) {
  Json rules = Json::array();
  for (const Rule& rule : rule_table()) {
    const auto hits = conversion.rule_hits.find(rule.name);
    if (hits == conversion.rule_hits.end()) continue;
    rules.push_back({{"name", rule.name}, {"summary", rule.summary}, {"hits", hits->second}});
  }
  return {{"bytes", conversion.source.bytes},
          {"opsets", pairs_of(conversion.source.opsets)},
          {"operators", pairs_of(conversion.source.operators)},
          {"warnings", conversion.source.warnings},
          {"stages", pairs_of(conversion.stages)},
          {"rules", std::move(rules)}};
}

Json json_of(const Accuracy& accuracy) {
  const auto cause = [](const ErrorCause& each) {
    return Json{{"name", each.name},
                {"origin", each.origin},
                {"precision", each.precision},
                {"share", each.share},
                {"sensitivity", each.sensitivity ? Json(*each.sensitivity) : Json()}};
  };
  return {{"cosine", accuracy.cosine},
          {"layers", list_of(accuracy.layers, cause)},
          {"weights", list_of(accuracy.weights, cause)}};
}

}  // namespace

Json page_data(const PageSubject& subject) {
  const runtime::LoadedModel& model = *subject.model.get();
  const auto port = [](const runtime::LoadedModel::Port& each) {
    return Json{{"name", each.name}, {"type", runtime::describe(each)}};
  };
  const auto subgraph = [](const runtime::LoadedModel::Subgraph& each) {
    return Json{{"arguments", ids_of(each.arguments)},
                {"nodes", ids_of(each.nodes)},
                {"results", ids_of(each.results)}};
  };
  return {
      {"title", subject.title},
      {"bytes", model.file_bytes},
      {"graph_bytes", model.graph_bytes},
      {"version", model.converter_version},
      {"flags", model.converter_options},
      {"metadata", pairs_of(model.metadata)},
      {"inputs", list_of(model.inputs, port)},
      {"outputs", list_of(model.outputs, port)},
      {"values", values_of(subject)},
      {"nodes", nodes_of(subject)},
      {"subgraphs", list_of(model.subgraphs, subgraph)},
      {"memory", memory_of(subject)},
      {"conversion", subject.conversion != nullptr ? json_of(*subject.conversion) : Json()},
      {"accuracy", subject.accuracy != nullptr ? json_of(*subject.accuracy) : Json()},
  };
}

}  // namespace pith

// A model as the page's scripts read it. Text from the model is always a value and never a key.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "tools/cli/contents/attributes.h"
#include "tools/cli/contents/stored_weights.h"
#include "tools/page/lifetimes.h"
#include "tools/page/page.h"

namespace pith::cli {
namespace {

using runtime::ValueId;

constexpr int64_t most_shown_elements = 8;

Json list_of(const auto& items, auto describe) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(describe(item));
  return list;
}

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

Json values_of(const runtime::LoadedModel& model, const ValueTypes& at_example) {
  const ValueTypes types(model);
  const std::vector<StoredWeight> weights = stored_weights(model);
  Json values = Json::array();
  for (ValueId id = 0; id < model.values.size(); ++id) {
    Json value = {{"type", to_string(types[id])}};
    if (id < weights.size()) {
      value["encoding"] = weights[id].encoding;
      value["bytes"] = weights[id].bytes;
      value["elements"] = first_elements(weights[id].values);
    } else if (!types[id].fixed_shape() && at_example[id].fixed_shape()) {
      value["example"] = to_string(at_example[id]);
    }
    values.push_back(std::move(value));
  }
  return values;
}

Json json_of(const runtime::LoadedModel::Node& node) {
  Json json = {{"operator", name_of(node.op)},
               {"origins", *node.origin != '\0' ? Json::array({node.origin}) : Json::array()},
               {"operands", ids_of(node.operands)},
               {"results", ids_of(node.results)},
               {"attributes", pairs_of(attribute_texts(node))}};
  if (node.op == Op::if_ || node.op == Op::while_) json["subgraphs"] = node.subgraphs;
  return json;
}

Json memory_of(const PageSubject& subject, const ValueTypes& at_example) {
  const Lifetimes lifetimes = find_lifetimes(subject.model, at_example);
  const std::optional<WorkingMemory>& forecast = subject.example.memory;
  const auto tensor = [](const Lifetimes::Tensor& each) {
    return Json{
        {"value", each.value}, {"bytes", each.bytes}, {"first", each.first}, {"last", each.last}};
  };
  return {{"example_sizes", subject.example.choices},
          {"failure", at_example.failure()},
          {"planned", forecast && !forecast->is_lower_bound ? Json(forecast->bytes) : Json()},
          {"steps", lifetimes.steps},
          {"tensors", list_of(lifetimes.tensors, tensor)},
          {"unsized", lifetimes.unsized}};
}

/// Takes names, types and all origins from the region that a subgraph was written from.
void annotate(Json& data, const runtime::LoadedModel& model,
              const runtime::LoadedModel::Subgraph& graph, const Region& region) {
  const auto annotate_values = [&](const auto& ids, std::span<Value* const> values) {
    for (size_t i = 0; i < ids.size(); ++i) {
      if (values[i] == nullptr) continue;
      Json& value = data["values"][ids[i]];
      value["type"] = to_string(values[i]->type);
      if (!values[i]->name.empty()) value.emplace("name", values[i]->name);
    }
  };
  annotate_values(graph.arguments, region.arguments());
  const Node* source = region.first();
  for (const runtime::NodeId id : graph.nodes) {
    const runtime::LoadedModel::Node& node = model.nodes[id];
    data["nodes"][id]["origins"] = source->origins;
    annotate_values(node.operands, source->inputs());
    annotate_values(node.results, source->outputs());
    for (size_t i = 0; i < source->regions().size(); ++i) {
      annotate(data, model, model.subgraphs[node.subgraphs[i]], source->region(i));
    }
    source = source->next();
  }
}

Json json_of(const ConversionRecord& conversion) {
  Json rules = Json::array();
  for (const Rule& rule : rule_table()) {
    const auto hits = conversion.hits.find(rule.name);
    if (hits == conversion.hits.end()) continue;
    rules.push_back({{"name", rule.name}, {"summary", rule.summary}, {"hits", hits->second}});
  }
  return {{"bytes", conversion.source.bytes},
          {"opsets", pairs_of(conversion.source.opsets)},
          {"operators", pairs_of(conversion.source.operators)},
          {"warnings", conversion.source.warnings},
          {"stages", pairs_of(conversion.stages)},
          {"rules", std::move(rules)}};
}

}  // namespace

Json page_data(const PageSubject& subject) {
  const runtime::LoadedModel& model = subject.model;
  const ValueTypes at_example(model, subject.example.sizes);
  const auto port = [](const runtime::LoadedModel::Port& each) {
    return Json{{"name", each.name}, {"type", runtime::describe(each)}};
  };
  const auto subgraph = [](const runtime::LoadedModel::Subgraph& each) {
    return Json{{"arguments", ids_of(each.arguments)},
                {"nodes", ids_of(each.nodes)},
                {"results", ids_of(each.results)}};
  };
  Json data = {
      {"title", subject.title},
      {"bytes", model.file_bytes},
      {"graph_bytes", model.graph_bytes},
      {"version", model.converter_version},
      {"flags", model.converter_options},
      {"metadata", pairs_of(model.metadata)},
      {"inputs", list_of(model.inputs, port)},
      {"outputs", list_of(model.outputs, port)},
      {"values", values_of(model, at_example)},
      {"nodes", list_of(model.nodes, [](const auto& node) { return json_of(node); })},
      {"subgraphs", list_of(model.subgraphs, subgraph)},
      {"memory", memory_of(subject, at_example)},
      {"conversion", subject.conversion != nullptr ? json_of(*subject.conversion) : Json()},
  };
  if (subject.conversion != nullptr) {
    annotate(data, model, model.subgraphs.front(), subject.conversion->module.body());
  }
  return data;
}

}  // namespace pith::cli

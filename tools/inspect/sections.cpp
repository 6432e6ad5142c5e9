#include "tools/inspect/sections.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <ranges>

namespace pith {

int64_t total(const Counts& counts) {
  int64_t sum = 0;
  for (const auto& [name, count] : counts) sum += count;
  return sum;
}

void print_counts(std::string_view title, Counts counts) {
  std::ranges::stable_sort(counts, std::greater(), &Counts::value_type::second);
  Table table;
  for (const auto& [name, count] : counts) table.push_back({fmt::format("{:5}", count), name});
  print_section(fmt::format("{} ({})", title, total(counts)), table);
}

void print_ports(std::string_view title, const PortList& ports) {
  Table table;
  for (const PortDescription& port : ports) {
    std::vector<std::string> notes;
    if (port.has_default) notes.emplace_back("has a default");
    if (port.labels) notes.push_back(labels_text(*port.labels));
    if (port.scale) {
      notes.push_back(fmt::format("scale {}, zero point {}", port.scale->scale,
                                  port.scale->zero_point_in(port.element)));
    }
    table.push_back({port.name, port.type, fmt::to_string(fmt::join(notes, "; "))});
  }
  print_section(title, table);
}

void print_constraints(const Constraints& constraints) {
  Table rows;
  for (const auto& [condition, origin] : constraints) rows.push_back({condition, origin});
  print_some("The inputs' sizes must be such that", rows);
}

void print_some(std::string_view title, Table rows) {
  constexpr size_t most_rows = 8;
  const size_t hidden = rows.size() - std::min(rows.size(), most_rows);
  rows.resize(rows.size() - hidden);
  print_section(title, rows);
  if (hidden > 0) print_line("  and {} more, which --json lists", hidden);
}

std::string labels_text(const Labels& labels) {
  constexpr size_t most = 10;
  if (labels.texts.empty()) return "no labels, since all strings count alike";
  std::vector<std::string> shown;
  for (const std::string& text : labels.texts | std::views::take(most)) {
    shown.push_back(labels.kind == Labels::Kind::integer_keys ? text : fmt::format("{:?}", text));
  }
  const size_t hidden = labels.texts.size() - shown.size();
  return fmt::format("{} {}{}", labels.kind == Labels::Kind::strings ? "indices of" : "columns for",
                     fmt::join(shown, ", "),
                     hidden > 0 ? fmt::format(" and {} more, which --json lists", hidden) : "");
}

void add_labels(Json& port, const std::optional<Labels>& labels) {
  if (!labels) return;
  port["label_kind"] = name_of(labels->kind);
  Json& list = port["labels"] = Json::array();
  for (const std::string& text : labels->texts) {
    const bool is_integer = labels->kind == Labels::Kind::integer_keys;
    list.push_back(is_integer ? Json(std::strtoll(text.c_str(), nullptr, 10)) : Json(text));
  }
}

Json json_of(const PortList& ports, bool tells_defaults) {
  return list_of(ports, [&](const PortDescription& port) {
    Json json = {{"name", port.name}, {"type", port.type}};
    if (tells_defaults) json["has_default"] = port.has_default;
    add_labels(json, port.labels);
    if (port.scale) {
      json["scale"] = port.scale->scale;
      json["zero_point"] = port.scale->zero_point_in(port.element);
    }
    return json;
  });
}

Json json_of(const Constraints& constraints) {
  return list_of(constraints, [](const StoredModel::Constraint& each) {
    return Json{{"condition", each.condition}, {"origin", each.origin}};
  });
}

Json json_of(const ImportReport& source) {
  return {
      {"format", "onnx"},
      {"bytes", source.bytes},
      {"opsets", source.opsets},
      {"inputs", json_of(source.inputs)},
      {"outputs", json_of(source.outputs)},
      {"operators", source.operators},
      {"warnings", source.warnings},
  };
}

Json json_of(const std::vector<WeightReport>& weights) {
  return list_of(weights, [](const WeightReport& tensor) {
    Json json = {{"name", tensor.name},
                 {"reader", tensor.reader},
                 {"shape", std::vector(tensor.shape.begin(), tensor.shape.end())},
                 {"width", to_string(tensor.precision)}};
    if (tensor.is_calibrated) json["is_calibrated"] = true;
    if (!tensor.note.empty()) json["note"] = tensor.note;
    return json;
  });
}

std::string scale_text(const LayerReport& layer) {
  return layer.exponent != 0 ? fmt::format("2^{}", layer.exponent) : "";
}

Json json_of(const LayerReport& layer) {
  return {{"name", layer.name},
          {"operator", layer.operator_name},
          {"type", layer.type()},
          {"exponent", layer.exponent},
          {"reason", layer.why_wide.empty() ? Json() : Json(layer.why_wide)}};
}

Json json_of(const std::vector<LayerReport>& layers) {
  return list_of(layers, [](const LayerReport& layer) { return json_of(layer); });
}

}  // namespace pith

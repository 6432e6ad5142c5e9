// The differences, for programs.

#include <nlohmann/json.hpp>

#include "tools/diff/diff.h"
#include "tools/inspect/model_report.h"
#include "tools/inspect/sections.h"

namespace pith {
namespace {

Json json_of(const std::string& text) { return text; }

Json json_of(const Differences::Port& port) {
  Json json = {{"position", port.position}, {"type", port.type}, {"has_default", port.has_default}};
  add_labels(json, port.labels);
  if (port.scale) json.update({{"scale", *port.scale}, {"zero_point", port.zero_point}});
  return json;
}

Json json_of(const Differences::File& file) {
  Json json = file.model;
  if (Json& memory = json["working_memory"]; !memory.is_null())
    memory["example_sizes"] = file.example_sizes;
  return json;
}

Json json_of(const WeightSummary& weight) {
  return {{"name", weight.name},
          {"reader", weight.reader},
          {"readers", weight.readers},
          {"shape", std::vector(weight.shape.begin(), weight.shape.end())},
          {"encoding", weight.encoding},
          {"bytes", weight.bytes}};
}

Json json_of(const WeightChange& change) {
  Json json = {{"old", json_of(change.before)},
               {"new", json_of(change.after)},
               {"matched_by", change.matched_by},
               {"changes", change.changes}};
  if (change.distance) {
    json["largest_difference"] = change.distance->largest;
    json["relative_difference"] = change.distance->relative;
  }
  return json;
}

Json json_of(const Change<int64_t>& count) {
  return {
      {"name", count.name}, {"old", count.before.value_or(0)}, {"new", count.after.value_or(0)}};
}

template <class T>
Json json_of(const Change<T>& change) {
  return {{"name", change.name},
          {"old", change.before ? json_of(*change.before) : Json()},
          {"new", change.after ? json_of(*change.after) : Json()}};
}

template <class T>
Json json_of(const std::vector<T>& items) {
  return list_of(items, [](const T& item) { return json_of(item); });
}

Json json_of(const Differences::Ports& ports) {
  return {{"changed", json_of(ports.changes)}, {"reordered", ports.reordered}};
}

}  // namespace

void to_json(Json& json, const Differences& differences) {
  const WeightChanges& weights = differences.weights;
  json = {
      {"identical", differences.identical},
      {"same_interface", differences.inputs.empty() && differences.outputs.empty()},
      {"old", json_of(differences.before)},
      {"new", json_of(differences.after)},
      {"inputs", json_of(differences.inputs)},
      {"outputs", json_of(differences.outputs)},
      {"operators", json_of(differences.operators)},
      {"attributes", json_of(differences.attributes)},
      {"weights",
       {{"added", json_of(weights.added)},
        {"removed", json_of(weights.removed)},
        {"changed", json_of(weights.changed)},
        {"unchanged", weights.unchanged}}},
      {"metadata", json_of(differences.metadata)},
  };
}

}  // namespace pith

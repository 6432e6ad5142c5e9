#include "tools/inspect/model_report.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "optimizer/ir/grid.h"
#include "tools/inspect/delegate_report.h"
#include "tools/inspect/sections.h"
#include "tools/report/costs_text.h"

namespace pith {
namespace {

Table::value_type memory_row(const StoredModel::Costs& costs) {
  return {"working memory", costs.working_bytes
                                ? bytes_text(*costs.working_bytes) + scope_of_memory(costs)
                                : why_unknown(costs)};
}

Table::value_type work_row(const StoredModel::Costs& costs) {
  return {"multiply-adds", costs.multiply_adds
                               ? multiply_adds_text(*costs.multiply_adds) + scope_of_work(costs)
                               : "their number " + why_unknown(costs)};
}

void print_states(const std::vector<StoredModel::State>& states) {
  Table rows;
  for (const auto& [output, input, start, axis, narrow, window] : states) {
    std::vector<std::string> ways;
    if (axis) ways.push_back(fmt::format("grows in place along axis {}", *axis));
    if (narrow) ways.push_back(fmt::format("kept as {}", name_of(*narrow)));
    if (window) ways.push_back(fmt::format("keeps a window of {}", *window));
    rows.push_back(
        {output, "-> " + input, "starts as " + start, fmt::to_string(fmt::join(ways, ", "))});
  }
  print_some("State", rows);
}

void print_precisions(const std::vector<WeightReport>& weights) {
  std::map<std::string, int64_t> counts;
  for (const WeightReport& tensor : weights) ++counts[to_string(tensor.precision)];
  print_counts("Weight tensors", counts_of(counts));
}

void print_layers(const std::vector<LayerReport>& layers) {
  std::map<std::string, int64_t> counts;
  for (const LayerReport& layer : layers) {
    ++counts[layer.why_wide.empty() ? "f16" : fmt::format("f32, since {}", layer.why_wide)];
  }
  print_counts("Nodes that could run in half floats", counts_of(counts));
}

using TypedOperators = StoredModel::TypedOperators;

/// Returns a text such as "i8", or "f32 -> i8" where the result's type is another.
std::string type_text(const TypedOperators& group) {
  if (group.result == ElementType::none && group.operand == ElementType::none) return "";
  if (group.result == ElementType::none) return name_of(group.operand);
  if (group.operand == ElementType::none || group.operand == group.result) {
    return name_of(group.result);
  }
  return fmt::format("{} -> {}", name_of(group.operand), name_of(group.result));
}

void print_operators(const StoredModel& model) {
  std::vector<TypedOperators> groups = model.operator_types;
  std::ranges::stable_sort(
      groups, {}, [](const TypedOperators& each) { return std::pair(-each.count, each.name); });
  Table rows;
  for (const TypedOperators& each : groups) {
    rows.push_back({fmt::format("{:5}", each.count), std::string(each.name), type_text(each)});
  }
  print_section(fmt::format("Operators ({})", total(counts_of(model.operators))), rows);
}

/// Tells how much of a file is left on floats, if some of it gives bytes.
void add_float_share(Table& rows, const StoredModel& model) {
  int64_t floats = 0;
  bool has_bytes = false;
  for (const TypedOperators& each : model.operator_types) {
    floats += each.uses_floats ? each.count : 0;
    has_bytes |= is_byte(each.result);
  }
  if (!has_bytes) return;
  rows.push_back(
      {"on floats", fmt::format("{} of {} operators", floats, total(counts_of(model.operators)))});
}

void print_scaled_ports(std::string_view title, PortList ports) {
  std::erase_if(ports, [](const PortDescription& port) { return !port.scale; });
  print_ports(title, ports);
}

/// Adds what it takes to run: operators outside the delegates, or else memory.
Table with_costs(Table rows, const StoredModel& model) {
  add_float_share(rows, model);
  if (model.costs) rows.push_back(memory_row(*model.costs));
  for (const StoredModel::Delegate& delegate : model.delegates) {
    rows.push_back({fmt::format("on {}", delegate.name), share_text(delegate, model)});
  }
  return rows;
}

Json memory_of(const StoredModel::Costs& costs) {
  if (!costs.working_bytes) return {};
  return {{"bytes", *costs.working_bytes},
          {"threads", costs.threads},
          {"is_measured", costs.is_memory_measured},
          {"is_lower_bound", costs.is_memory_measured},
          {"is_at_largest_sizes", costs.covers_ranges && !costs.is_memory_measured}};
}

Json json_of(const std::vector<TypedOperators>& groups) {
  const auto type = [](ElementType x) {
    return x == ElementType::none ? Json() : Json(name_of(x));
  };
  return list_of(groups, [&](const TypedOperators& each) {
    return Json{{"operator", each.name},
                {"operand_type", type(each.operand)},
                {"result_type", type(each.result)},
                {"uses_floats", each.uses_floats},
                {"count", each.count},
                {"first", each.first}};
  });
}

Json json_of(const std::vector<StoredModel::State>& states) {
  return list_of(states, [](const StoredModel::State& state) {
    return Json{{"output", state.output},
                {"input", state.input},
                {"start", state.start},
                {"growing_axis", state.growing_axis},
                {"kept_as", state.narrow_element ? Json(name_of(*state.narrow_element)) : Json()},
                {"window", state.window}};
  });
}

}  // namespace

void print_text(const StoredModel& model) {
  print_line("{}", model.path);
  Table facts = with_costs({{"size", bytes_text(model.bytes)}}, model);
  // Without a figure for the memory, its row has said why.
  if (model.costs && model.costs->working_bytes) facts.push_back(work_row(*model.costs));
  facts.push_back({"converted by",
                   fmt::format("pith {} {}", model.converter_version, model.converter_options)});
  print_table(facts);
  print_ports("Inputs", model.inputs);
  print_ports("Outputs", model.outputs);
  print_constraints(model.constraints);
  print_states(model.states);
  print_operators(model);
  print_hazards(model);
  print_fallbacks(model);
  Table metadata;
  for (const auto& [key, value] : model.metadata) metadata.push_back({key, excerpt(value)});
  print_section("Metadata", metadata);
}

void print_text(const ConversionReport& report) {
  const ImportReport& source = report.conversion.source;
  const StoredModel& model = report.model;
  print_line("Wrote {} in {} s", model.path, fmt::format("{:.2f}", report.conversion.time.count()));
  print_table(with_costs(
      {
          {"operators", fmt::format("{} -> {}", total(counts_of(source.operators)),
                                    total(counts_of(model.operators)))},
          {"size", fmt::format("{} -> {}", bytes_text(source.bytes), bytes_text(model.bytes))},
      },
      model));
  print_hazards(model);
  print_scaled_ports("Inputs of bytes", model.inputs);
  print_scaled_ports("Outputs of bytes", model.outputs);
  print_states(model.states);
  print_precisions(report.conversion.weights);
  print_layers(report.conversion.layers);
  if (report.list_hits) print_counts("Rewrites", counts_of(report.conversion.rule_hits));
}

void to_json(Json& json, const StoredModel& model) {
  const StoredModel::Costs costs = model.costs.value_or(StoredModel::Costs());
  json = {
      {"format", model.format},
      {"path", model.path},
      {"bytes", model.bytes},
      {"inputs", json_of(model.inputs, true)},
      {"outputs", json_of(model.outputs)},
      {"operators", model.operators},
      {"operator_types", json_of(model.operator_types)},
      {"working_memory", memory_of(costs)},
      {"multiply_adds", costs.multiply_adds ? Json(*costs.multiply_adds) : Json()},
      {"sizes_without_range", costs.sizes_without_range},
      {"data_decide_at", costs.decided_at.empty() ? Json() : Json(costs.decided_at)},
      {"demands", json_of(model.constraints)},
      {"states", json_of(model.states)},
      {"metadata", model.metadata},
      {"converter_version", model.converter_version},
      {"converter_options", model.converter_options},
  };
  add_delegates(json, model);
}

void to_json(Json& json, const ConversionReport& report) {
  to_json(json, report.model);
  json["source"] = json_of(report.conversion.source);
  json["rule_hits"] = report.conversion.rule_hits;
  if (!report.conversion.weights.empty()) json["weights"] = json_of(report.conversion.weights);
  if (!report.conversion.layers.empty()) json["layers"] = json_of(report.conversion.layers);
  json["seconds"] = report.conversion.time.count();
}

}  // namespace pith

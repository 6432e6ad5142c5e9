// The reports for programs.

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "tools/cli/reports.h"
#include "tools/tensors/sessions.h"

namespace pith::cli {
namespace {

template <class Item>
Json list_of(const std::vector<Item>& items, auto describe) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(describe(item));
  return list;
}

Json json_of(const WorkingMemory& memory) {
  return {{"bytes", memory.bytes},
          {"is_lower_bound", memory.is_lower_bound},
          {"is_at_largest_sizes", memory.is_at_largest_sizes}};
}

Json json_of(const std::vector<DemandReport>& demands) {
  return list_of(demands, [](const DemandReport& demand) {
    return Json{{"condition", demand.condition}, {"origin", demand.origin}};
  });
}

Json json_of(const std::vector<StateReport>& states) {
  return list_of(states, [](const StateReport& state) {
    return Json{{"output", state.output},
                {"input", state.input},
                {"start", state.start},
                {"growing_axis", state.growing_axis ? Json(*state.growing_axis) : Json()}};
  });
}

Json json_of(const std::vector<PortReport>& ports, bool tells_defaults = false) {
  return list_of(ports, [&](const PortReport& port) {
    Json json = {{"name", port.name}, {"type", port.type}};
    if (tells_defaults) json["has_default"] = port.has_default;
    add_labels(json, port.labels);
    return json;
  });
}

Json json_of(const ImportReport& source) {
  return {
      {"format", "onnx"},
      {"bytes", source.bytes},
      {"opsets", source.opsets},
      {"inputs", json_of(describe(source.inputs, source.labels.inputs))},
      {"outputs", json_of(describe(source.outputs, source.labels.outputs))},
      {"operators", source.operators},
      {"warnings", source.warnings},
  };
}

Json json_of(const std::vector<WeightReport>& weights) {
  return list_of(weights, [](const WeightReport& tensor) {
    Json json = {{"name", tensor.name},
                 {"reader", tensor.reader},
                 {"shape", std::vector(tensor.shape.begin(), tensor.shape.end())},
                 {"width", to_string(tensor.width)}};
    if (!tensor.note.empty()) json["note"] = tensor.note;
    return json;
  });
}

}  // namespace

void add_labels(Json& port, const std::optional<Labels>& labels) {
  if (!labels) return;
  port["label_kind"] = name_of(labels->kind);
  Json& list = port["labels"] = Json::array();
  for (const std::string& text : labels->texts) {
    const bool is_integer = labels->kind == Labels::Kind::integer_keys;
    list.push_back(is_integer ? Json(std::strtoll(text.c_str(), nullptr, 10)) : Json(text));
  }
}

void to_json(Json& json, const PithModelReport& model) {
  json = {
      {"format", is_litert(model.path) ? "tflite" : "pith"},
      {"path", model.path},
      {"bytes", model.bytes},
      {"inputs", json_of(model.inputs, true)},
      {"outputs", json_of(model.outputs)},
      {"operators", model.operators},
      {"working_memory", model.working_memory ? json_of(*model.working_memory) : Json()},
      {"demands", json_of(model.demands)},
      {"states", json_of(model.states)},
      {"metadata", model.metadata},
      {"converter_version", model.converter_version},
      {"converter_options", model.converter_options},
  };
  for (const auto& [delegate, fallbacks] : model.fallbacks) {
    json["fallbacks"][delegate] = list_of(fallbacks, [](const litert::Fallback& each) {
      return Json{{"operator", each.name},
                  {"count", each.count},
                  {"reason", each.reason},
                  {"first", each.first}};
    });
  }
}

void to_json(Json& json, const OnnxModelReport& model) {
  json = json_of(model.source);
  json["path"] = model.path;
  json["converts"] = model.source.problems.empty();
  json["problems"] = list_of(model.source.problems, [](const Problem& problem) {
    return Json{
        {"kind", name_of(problem.kind)}, {"where", problem.where}, {"message", problem.message}};
  });
  if (model.source.problems.empty()) json["converted_operators"] = model.converted_operators;
  json["demands"] = json_of(model.demands);
  json["likely_states"] = list_of(model.likely_states, [](const auto& pair) {
    return Json{{"output", pair.first}, {"input", pair.second}};
  });
  if (!model.weights.empty()) json["weights"] = json_of(model.weights);
  if (!model.ir.empty()) json["ir"] = model.ir;
}

void to_json(Json& json, const ConversionReport& report) {
  to_json(json, report.model);
  json["source"] = json_of(report.conversion.source);
  json["rule_hits"] = report.conversion.rule_hits;
  if (!report.conversion.weights.empty()) json["weights"] = json_of(report.conversion.weights);
  json["seconds"] = report.conversion.time.count();
}

void to_json(Json& json, const RunReport& report) {
  const auto output = [](const RunReport::Output& each) {
    return Json{{"name", each.name},
                {"type", each.type},
                {"container", each.container},
                {"file", each.file}};
  };
  json = {{"outputs", list_of(report.outputs, output)}};
}

void to_json(Json& json, const BenchReport& report) {
  const auto work = [](const BenchReport::Work& each) {
    return Json{{"operator", each.name},
                {"calls", each.calls},
                {"ms", each.ms},
                {"multiply_adds", each.multiply_adds},
                {"bytes", each.bytes}};
  };
  const auto node = [&](const BenchReport::Node& each) {
    Json entry = work(each);
    entry.update({{"origin", each.origin}, {"shapes", each.shapes}});
    return entry;
  };
  json = {
      {"load_ms", report.load_ms},
      {"first_answer_ms", report.first_answer_ms},
      {"run_ms", report.run_ms},
      {"private_mb", report.private_mb ? Json(*report.private_mb) : Json()},
      {"mapped_mb", report.mapped_mb ? Json(*report.mapped_mb) : Json()},
      {"fastest_ms", report.fastest_ms},
      {"runs", report.runs},
      {"threads", report.threads},
      {"profile", list_of(report.profile, work)},
      {"nodes", list_of(report.nodes, node)},
  };
}

void to_json(Json& json, const GenerateReport& report) { json = {{"files", report.files}}; }

void to_json(Json& json, const OperatorsReport& report) {
  const auto row = [](const OperatorSupport& each) {
    Json entry = {{"domain", each.domain},
                  {"name", each.name},
                  {"first_opset", each.first_opset},
                  {"last_opset", each.last_opset},
                  {"supported", each.way != OperatorSupport::Way::refused}};
    if (!each.refusal.empty()) entry["refusal"] = each.refusal;
    return entry;
  };
  json = {{"operators", list_of(report.operators, row)}};
}

void to_json(Json& json, const RulesReport& report) {
  const auto row = [](const RulesReport::Row& rule) {
    return Json{{"name", rule.name}, {"summary", rule.summary}, {"phase", rule.phase},
                {"tier", rule.tier}, {"math", rule.math},       {"lowers", rule.lowers}};
  };
  json = {{"rules", list_of(report.rules, row)}};
}

void to_json(Json& json, const CommandReport& command) {
  const auto flag = [](const FlagReport& each) {
    return Json{{"usage", each.usage}, {"description", each.description}};
  };
  json = {{"name", command.name},
          {"usage", command.usage},
          {"summary", command.summary},
          {"example", command.example},
          {"flags", list_of(command.flags, flag)}};
}

void to_json(Json& json, const OverviewReport& overview) {
  json = {{"commands", overview.commands}};
}

void to_json(Json& json, const VersionReport& report) {
  json = {{"version", report.version}, {"format_version", report.format_version}};
}

}  // namespace pith::cli

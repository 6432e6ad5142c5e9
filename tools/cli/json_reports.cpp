// The reports for programs. Their keys are an interface: add to them, but never rename one.

#include <cstdio>
#include <nlohmann/json.hpp>

#include "tools/cli/reports.h"

namespace pith::cli {
namespace {

using Json = nlohmann::ordered_json;

template <class Item>
Json list_of(const std::vector<Item>& items, auto describe) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(describe(item));
  return list;
}

const char* name_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::usage: return "usage";
    case ErrorKind::invalid: return "invalid";
    case ErrorKind::unsupported: return "unsupported";
    case ErrorKind::system: break;
  }
  return "system";
}

Json json_of(const WorkingMemory& memory) {
  return {{"bytes", memory.bytes}, {"is_lower_bound", memory.is_lower_bound}};
}

Json json_of(const PithModelReport& model) {
  Json json = {
      {"format", is_litert(model.path) ? "tflite" : "pith"},
      {"path", model.path},
      {"bytes", model.bytes},
      {"inputs", list_of(model.inputs,
                         [](const PortReport& port) {
                           return Json{{"name", port.name},
                                       {"type", port.type},
                                       {"has_default", port.has_default}};
                         })},
      {"outputs", list_of(model.outputs,
                          [](const PortReport& port) {
                            return Json{{"name", port.name}, {"type", port.type}};
                          })},
      {"operators", model.operators},
      {"working_memory", model.working_memory ? json_of(*model.working_memory) : Json()},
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
  return json;
}

Json json_of(const ImportReport& source) {
  const auto port = [](const ImportReport::Port& each) {
    return Json{{"name", each.name}, {"type", each.type}};
  };
  return {
      {"format", "onnx"},
      {"bytes", source.bytes},
      {"opsets", source.opsets},
      {"inputs", list_of(source.inputs, port)},
      {"outputs", list_of(source.outputs, port)},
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

Json json_of(const OnnxModelReport& model) {
  Json json = json_of(model.source);
  json["path"] = model.path;
  json["converts"] = model.source.problems.empty();
  json["problems"] = list_of(model.source.problems, [](const Problem& problem) {
    return Json{
        {"kind", name_of(problem.kind)}, {"where", problem.where}, {"message", problem.message}};
  });
  if (model.source.problems.empty()) json["converted_operators"] = model.converted_operators;
  if (!model.weights.empty()) json["weights"] = json_of(model.weights);
  if (!model.ir.empty()) json["ir"] = model.ir;
  return json;
}

Json json_of(const ConversionReport& report) {
  Json json = json_of(report.model);
  json["source"] = json_of(report.conversion.source);
  json["rule_hits"] = report.conversion.rule_hits;
  if (!report.conversion.weights.empty()) json["weights"] = json_of(report.conversion.weights);
  json["seconds"] = report.conversion.time.count();
  return json;
}

Json json_of(const RunReport& report) {
  const auto output = [](const RunReport::Output& each) {
    return Json{{"name", each.name},
                {"type", each.type},
                {"container", each.container},
                {"file", each.file}};
  };
  return {{"outputs", list_of(report.outputs, output)}};
}

Json json_of(const BenchReport& report) {
  const auto work = [](const BenchReport::Work& each) {
    return Json{{"operator", each.name},
                {"calls", each.calls},
                {"ms", each.ms},
                {"multiply_adds", each.multiply_adds},
                {"bytes", each.bytes}};
  };
  const auto node = [&](const BenchReport::Node& each) {
    Json json = work(each);
    json.update({{"origin", each.origin}, {"shapes", each.shapes}});
    return json;
  };
  return {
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

Json json_of(const GenerateReport& report) { return {{"files", report.files}}; }

Json json_of(const OperatorsReport& report) {
  const auto row = [](const OperatorSupport& each) {
    Json json = {{"domain", each.domain},
                 {"name", each.name},
                 {"first_opset", each.first_opset},
                 {"last_opset", each.last_opset},
                 {"supported", each.way != OperatorSupport::Way::refused}};
    if (!each.refusal.empty()) json["refusal"] = each.refusal;
    return json;
  };
  return {{"operators", list_of(report.operators, row)}};
}

Json json_of(const RulesReport& report) {
  const auto row = [](const RulesReport::Row& rule) {
    return Json{{"name", rule.name}, {"summary", rule.summary}, {"phase", rule.phase},
                {"tier", rule.tier}, {"math", rule.math},       {"lowers", rule.lowers}};
  };
  return {{"rules", list_of(report.rules, row)}};
}

Json json_of(const CommandReport& command) {
  const auto flag = [](const FlagReport& each) {
    return Json{{"usage", each.usage}, {"description", each.description}};
  };
  return {{"name", command.name},
          {"usage", command.usage},
          {"summary", command.summary},
          {"example", command.example},
          {"flags", list_of(command.flags, flag)}};
}

Json json_of(const OverviewReport& overview) {
  const auto command = [](const CommandReport& each) { return json_of(each); };
  return {{"commands", list_of(overview.commands, command)}};
}

Json json_of(const VersionReport& report) { return {{"version", report.version}}; }

/// A model's names may hold any bytes. Those that are not UTF-8 become U+FFFD.
void print(const Json& json) {
  std::puts(json.dump(2, ' ', false, Json::error_handler_t::replace).c_str());
}

}  // namespace

void print_json(const Report& report) {
  print(std::visit([](const auto& each) { return json_of(each); }, report));
}

void print_json_error(ErrorKind kind, std::string_view message) {
  print({{"error", {{"kind", name_of(kind)}, {"message", message}}}});
}

}  // namespace pith::cli

#include "tools/inspect/source_report.h"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "converter/pith/backend.h"
#include "converter/pith/constraints.h"
#include "converter/steps/decoder.h"
#include "converter/steps/last_position.h"
#include "tools/inspect/sections.h"

namespace pith {
namespace {

void suggest_decoder_flags(const Module& module, const StepOptions& given, SourceReport& report) {
  const std::unique_ptr<Module> paired = with_likely_states(module);
  const std::optional<Decoder> decoder = find_decoder(*paired);
  if (!decoder) return;
  auto& flags = report.decoder_flags;
  if (module.states.empty()) flags.emplace_back("--state auto", "keeps the KV cache");
  if (!given.tokens_only) {
    std::vector<std::string> names;
    for (const Implied& input : decoder->implied) names.push_back(input.name);
    if (names.empty()) names = {"sure that the caches have one length"};
    flags.emplace_back("--tokens-only", fmt::format("makes {}", fmt::join(names, ", ")));
  }
  const std::optional<TokenOutputs> scores = find_token_outputs(module);
  if (!given.last_position && scores && !scores->outputs.empty()) {
    flags.emplace_back("--last-position", "scores only the last token");
  }
}

}  // namespace

SourceReport inspect_source(const std::filesystem::path& path, ConvertOptions options) {
  SourceReport report = {path.string()};
  options.optimize.after_stage = [&](std::string_view stage, const Module& module) {
    report.stages.emplace_back(stage, total(counts_of(count_operators(module))));
  };
  auto [module, source] = import_source(path, options);
  report.source = std::move(source);
  if (module == nullptr) return report;
  if (module->states.empty()) report.likely_states = likely_states(*module);
  suggest_decoder_flags(*module, options.steps, report);
  Conversion conversion = {*module, options, report.source};
  compile(conversion, pith_backend);
  report.rule_hits = std::move(conversion.rule_hits);
  report.weights = std::move(conversion.weights);
  report.layers = std::move(conversion.layers);
  report.constraints = describe_constraints(*module, find_constraints(*module));
  report.module = std::move(module);
  return report;
}

void print_text(const SourceReport& model) {
  const ImportReport& source = model.source;
  std::vector<std::string> opsets;
  for (const auto& [domain, version] : source.opsets) {
    opsets.push_back(fmt::format("{} {}", domain, version));
  }
  print_line("{}", model.path);
  print_table(
      {{"size", bytes_text(source.bytes)}, {"opsets", fmt::to_string(fmt::join(opsets, ", "))}});
  print_ports("Inputs", source.inputs);
  print_ports("Outputs", source.outputs);
  print_constraints(model.constraints);
  Table states;
  for (const auto& [output, input] : model.likely_states) states.push_back({output, "-> " + input});
  print_some("Likely state, which --state auto carries from run to run", states);
  Table flags;
  for (const auto& [flag, effect] : model.decoder_flags) flags.push_back({flag, effect});
  print_section("Flags that suit this decoder", flags);
  print_counts("Operators", counts_of(source.operators));
  if (model.module != nullptr) {
    print_counts("Operators after conversion", counts_of(count_operators(*model.module)));
  }
  Table weights;
  for (const WeightReport& each : model.weights) {
    weights.push_back(
        {each.name, to_string(each.shape), to_string(each.precision), each.reader, each.note});
  }
  print_section("Weights", weights);
  Table layers;
  for (const LayerReport& layer : model.layers) {
    layers.push_back({layer.name, std::string(layer.operator_name), layer.type(), scale_text(layer),
                      std::string(layer.why_wide)});
  }
  print_section("Nodes that could run in half floats", layers);
  if (!model.ir.empty()) print_lines("\n" + model.ir);
  print_line("\nThe model {}.", source.problems.empty() ? "will convert" : "will not convert");
}

void to_json(Json& json, const SourceReport& model) {
  json = json_of(model.source);
  json["path"] = model.path;
  json["converts"] = model.source.problems.empty();
  json["problems"] = list_of(model.source.problems, [](const Problem& problem) {
    return Json{
        {"kind", name_of(problem.kind)}, {"where", problem.where}, {"message", problem.message}};
  });
  if (model.module != nullptr) json["converted_operators"] = count_operators(*model.module);
  json["demands"] = json_of(model.constraints);
  json["likely_states"] = list_of(model.likely_states, [](const auto& pair) {
    return Json{{"output", pair.first}, {"input", pair.second}};
  });
  json["decoder_flags"] = list_of(model.decoder_flags, [](const auto& each) { return each.first; });
  if (!model.weights.empty()) json["weights"] = json_of(model.weights);
  if (!model.layers.empty()) json["layers"] = json_of(model.layers);
  if (!model.ir.empty()) json["ir"] = model.ir;
}

}  // namespace pith

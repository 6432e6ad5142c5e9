#include "converter/pipeline/pipeline.h"

#include "converter/halves/narrow.h"
#include "converter/ports/integer_ports.h"
#include "optimizer/ir/verifier.h"

namespace pith {
namespace {

void show(const OptimizeOptions& options, std::string_view stage, const Module& module) {
  if (options.after_stage) options.after_stage(stage, module);
}

}  // namespace

Imported import_source(const std::filesystem::path& source, const ConvertOptions& options) {
  ImportOptions import = options.import;
  if (options.optimize.math == Math::exact) import.fold_budget.approximate = false;
  Imported imported = import_onnx(source, import);
  if (imported.module == nullptr) return imported;
  imported.module->narrowing = std::bind_front(&WeightOptions::narrowing, options.weights);
  pair_states(*imported.module, options.states);
  show(options.optimize, "import", *imported.module);
  return imported;
}

void optimize_for(Conversion& conversion, const Backend& backend) {
  backend.prepare(conversion);
  conversion.half_scope = prepare_for_halves(conversion.module, conversion.halves);
  conversion.rule_hits = optimize(conversion.module, conversion.options.optimize);
}

Gathers narrow_activations(Conversion& conversion) {
  if (conversion.half_scope.empty()) return {};
  Module& module = conversion.module;
  std::vector<Layer> layers =
      choose_layers(module, conversion.half_scope, conversion.halves, conversion.rounding);
  conversion.layers = std::vector<LayerReport>(layers.begin(), layers.end());
  Gathers embeddings = find_embeddings(module, layers);
  narrow_layers(module, layers);
  return embeddings;
}

void compile(Conversion& conversion, const Backend& backend) {
  Module& module = conversion.module;
  optimize_for(conversion, backend);
  const Gathers embeddings = narrow_activations(conversion);
  conversion.weights = compress_weights(module, conversion.rounding, embeddings);
  if (conversion.options.ports) quantize_ports(module, *conversion.options.ports);
  backend.lower(conversion);
  show(conversion.options.optimize, "close", module);
  verify(module);
}

OperatorCounts count_operators(const Module& module) {
  OperatorCounts counts;
  walk(module.body(), [&](const Node& node) {
    if (node.op() != Op::yield) ++counts[name_of(node.op())];
  });
  return counts;
}

std::vector<std::string_view> conversion_stages() {
  std::vector<std::string_view> stages = stage_names();
  stages.insert(stages.begin(), "import");
  stages.emplace_back("close");
  return stages;
}

}  // namespace pith

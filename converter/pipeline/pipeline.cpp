#include "converter/pipeline/pipeline.h"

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

void compile(Conversion& conversion, const Backend& backend) {
  Module& module = conversion.module;
  backend.prepare(conversion);
  conversion.rule_hits = optimize(module, conversion.options.optimize);
  conversion.weights = compress_weights(module, conversion.rounding);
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

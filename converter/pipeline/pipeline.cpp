#include "converter/pipeline/pipeline.h"

#include "converter/halves/narrow.h"
#include "converter/ports/integer_ports.h"
#include "converter/steps/causal_masks.h"
#include "converter/steps/demands.h"
#include "converter/steps/last_position.h"
#include "converter/steps/made_inputs.h"
#include "converter/steps/pieces.h"
#include "converter/weights/compress.h"
#include "optimizer/ir/verifier.h"

namespace pith {
namespace {

void show(const OptimizeOptions& options, std::string_view stage, const Module& module) {
  if (options.after_stage) options.after_stage(stage, module);
}

std::vector<Layer> choose_halves(Conversion& conversion,
                                 const std::unordered_set<const Node*>& in_bytes) {
  if (conversion.half_scope.empty()) return {};
  std::vector<Layer> layers = choose_layers(conversion.module, conversion.half_scope,
                                            conversion.halves, conversion.rounding, in_bytes);
  conversion.layers = std::vector<LayerReport>(layers.begin(), layers.end());
  return layers;
}

Gathers narrow(Module& module, std::span<Layer> layers) {
  if (layers.empty()) return {};
  Gathers embeddings = find_embeddings(module, layers);
  narrow_layers(module, layers);
  return embeddings;
}

/// What the weights must know of the narrowed activations.
struct Narrowed {
  Gathers embeddings;
  IntegerProducts products = {};
  /// It is present if they are calibrated.
  std::optional<IntegerLayers> integers = {};
};

Narrowed narrow_all_activations(Conversion& conversion) {
  if (!conversion.options.integers.is_calibrated) return {narrow_activations(conversion)};
  auto [integers, halves] = choose_calibrated(conversion);
  IntegerProducts products = integers.quantize_activations();
  // Products that calibration has left in floats do not become dynamic.
  conversion.rounding.integer_activations = false;
  return {narrow(conversion.module, halves), std::move(products), std::move(integers)};
}

/// Calibration starts from float32, whatever the source computes in.
HalfScope prepare_for_calibrated(Module& imported, const HalfOptions& halves) {
  if (!halves.exponents.empty()) {
    throw Error(ErrorKind::usage, "--rescale does not go with calibrated 8-bit activations");
  }
  if (halves.use == HalfOptions::Use::everywhere) return prepare_for_halves(imported, halves);
  if (!float16_origins(imported).empty()) widen_float16(imported);
  return {};
}

Imported import_with_states(const std::filesystem::path& source, const ImportOptions& import,
                            const StateOptions& states) {
  Imported imported = import_onnx(source, import);
  if (imported.module != nullptr) pair_states(*imported.module, states);
  return imported;
}

}  // namespace

Imported import_source(const std::filesystem::path& source, const ConvertOptions& options) {
  ImportOptions import = options.import;
  if (options.optimize.math == Math::exact) import.fold_budget.approximate = false;
  Imported imported = import_with_states(source, import, options.states);
  if (imported.module != nullptr && options.steps.tokens_only) {
    // Only the graph tells which inputs are to go, and importers need to know what replaces them.
    make_inputs(require_decoder(*imported.module), import);
    imported = import_with_states(source, import, options.states);
  }
  if (imported.module == nullptr) return imported;
  add_cache_demands(*imported.module, options.steps.tokens_only);
  // Calibration rounds the weights of every product, however few they are.
  const Narrowing least = options.integers.is_calibrated ? Narrowing::to_integers : Narrowing::none;
  imported.module->narrowing = [least, weights = options.weights](const Shape& shape) {
    return std::max(weights.narrowing(shape), least);
  };
  show(options.optimize, "import", *imported.module);
  return imported;
}

void optimize_for(Conversion& conversion, const Backend& backend) {
  backend.prepare(conversion);
  const IntegerOptions& integers = conversion.options.integers;
  if (integers.is_mixed && !integers.is_calibrated) {
    throw Error(ErrorKind::usage,
                "--activations auto needs the --samples and --min-cosine of `pith convert`, or "
                "the --plan that it saved with --save-plan");
  }
  conversion.half_scope = integers.is_calibrated
                              ? prepare_for_calibrated(conversion.module, conversion.halves)
                              : prepare_for_halves(conversion.module, conversion.halves);
  conversion.rule_hits = optimize(conversion.module, conversion.options.optimize);
  if (!conversion.options.steps.tokens_only) return;
  refuse_blind_attention(conversion.module);
  replace_causal_masks(conversion.module);
}

Gathers narrow_activations(Conversion& conversion) {
  std::vector<Layer> layers = choose_halves(conversion, {});
  return narrow(conversion.module, layers);
}

void round_numbers(Conversion& conversion) {
  auto [embeddings, products, integers] = narrow_all_activations(conversion);
  conversion.weights =
      compress_weights(conversion.module, conversion.rounding, embeddings, products);
  if (integers) integers->finish_products();
}

std::vector<WeightTask> narrow_all_but_weights(Conversion& conversion) {
  const Narrowed narrowed = narrow_all_activations(conversion);
  return weight_tasks(conversion.module, conversion.rounding, narrowed.embeddings,
                      narrowed.products);
}

IntegerScope integer_scope(const Conversion& conversion) {
  return {conversion.wants_whole_integers, conversion.options.ports.has_value()};
}

CalibratedLayers choose_calibrated(Conversion& conversion) {
  IntegerLayers integers(conversion.module, conversion.options.integers, conversion.rounding,
                         conversion.halves.kept_wide, integer_scope(conversion));
  conversion.products = integers.reports();
  std::vector<Layer> halves = choose_halves(conversion, integers.nodes());
  return {std::move(integers), std::move(halves)};
}

void compile(Conversion& conversion, const Backend& backend) {
  Module& module = conversion.module;
  const StepOptions& steps = conversion.options.steps;
  const TokenOutputs scores = steps.last_position ? require_token_outputs(module) : TokenOutputs();
  optimize_for(conversion, backend);
  // Pieces pay only where caches grow in place, as they do in Pith's own runtime.
  const std::optional<Pieces> pieces =
      backend.interpreter ? std::nullopt
                          : plan_pieces(module, steps, scores.outputs, conversion.source.warnings);
  round_numbers(conversion);
  // It comes this late so that calibration, and the plans that it saves, see every position.
  keep_last_position(module, scores);
  if (conversion.options.ports) quantize_ports(module, *conversion.options.ports);
  backend.lower(conversion);
  if (pieces) run_in_pieces(module, *pieces);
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

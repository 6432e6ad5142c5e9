#include "converter/halves/halves.h"

#include <algorithm>

#include "converter/halves/fragility.h"
#include "converter/halves/profit.h"
#include "converter/halves/rescale.h"
#include "converter/weights/compress.h"
#include "optimizer/errors/error.h"

namespace pith {
namespace {

/// Transposes are moved far from the nodes that they came from, and round nothing by themselves.
bool covers(const HalfScope& scope, const Node& node) {
  const auto was_float16 = [&](std::string_view each) {
    return scope.float16_nodes.contains(each);
  };
  const bool only_moves = node.has(trait::moves) && half_operands(node).size() == 1;
  return scope.is_whole || only_moves || std::ranges::any_of(node.origins, was_float16);
}

std::unordered_set<const Node*> readers_of_float32_weights(const Module& module,
                                                           const WeightOptions& options) {
  std::unordered_set<const Node*> readers;
  if (options.named.empty()) return readers;
  const std::vector<WeightTensor> tensors = find_weights(module);
  const std::vector<std::optional<Precision>> named = named_precisions(tensors, options);
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (named[i] != precisions::f32) continue;
    for (const Use use : tensors[i].uses) readers.insert(use.user);
  }
  return readers;
}

}  // namespace

HalfScope HalfScope::of(const Module& imported, const HalfOptions& options) {
  if (options.use == HalfOptions::Use::never) return {};
  return {options.use == HalfOptions::Use::everywhere, float16_origins(imported)};
}

HalfScope prepare_for_halves(Module& imported, const HalfOptions& options) {
  HalfScope scope = HalfScope::of(imported, options);
  if (scope.empty() && options.names_layers()) {
    throw Error(ErrorKind::usage,
                "--keep-f32, --rescale and a plan with nodes need --activations f16");
  }
  if (!scope.float16_nodes.empty()) widen_float16(imported);
  // A rescaled value may overflow where the source's does not.
  imported.allows_infinity = !scope.empty() && !scope.is_whole && options.exponents.empty();
  if (!scope.empty()) imported.narrowing = [](const Shape&) { return Narrowing::to_halves; };
  return scope;
}

std::vector<Layer> choose_layers(Module& module, const HalfScope& scope, const HalfOptions& options,
                                 const WeightOptions& weights,
                                 const std::unordered_set<const Node*>& in_bytes) {
  std::vector<Layer> layers = find_layers(module);
  for (Layer* layer : layers_named(layers, options.kept_wide)) {
    layer->why_wide = "a flag or calibration says so";
  }
  for (const auto& [pattern, exponent] : options.exponents) {
    for (Layer* layer : layers_named(layers, pattern)) layer->exponent = exponent;
  }
  rescale(module, layers);

  const std::unordered_set<const Node*> readers = readers_of_float32_weights(module, weights);
  for (Layer& layer : layers) {
    if (!covers(scope, *layer.node)) layer.why_wide = "the model has it so";
    if (in_bytes.contains(layer.node)) layer.why_wide = LayerReport::in_bytes;
  }
  keep_fragile_layers_wide(module, layers);
  for (Layer& layer : layers) {
    if (layer.is_narrow() && readers.contains(layer.node))
      layer.why_wide = "its weights are to stay float32";
  }
  keep_unprofitable_layers_wide(module, layers);
  return layers;
}

Gathers find_embeddings(const Module& module, std::span<const Layer> layers) {
  if (std::ranges::none_of(layers, &Layer::is_narrow)) return {};
  Gathers gathers = feeders_of_products(module);
  std::erase_if(gathers, [](const Node* node) { return node->op() != Op::gather; });
  return gathers;
}

LayerReport::LayerReport(const Layer& layer)
    : name(layer.name),
      operator_name(name_of(layer.node->op())),
      why_wide(layer.why_wide),
      exponent(layer.exponent) {}

}  // namespace pith

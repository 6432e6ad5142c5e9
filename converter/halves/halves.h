// Half-float activations: the steps that the pipeline takes before and after the optimizer.
#pragma once

#include <string>
#include <vector>

#include "converter/halves/float16_source.h"
#include "converter/halves/layers.h"
#include "converter/halves/options.h"
#include "converter/weights/options.h"

namespace pith {

/// The part of a model that may be narrowed.
struct HalfScope {
  static HalfScope of(const Module& imported, const HalfOptions& options);

  bool empty() const { return !is_whole && float16_nodes.empty(); }

  bool is_whole = false;
  Origins float16_nodes = {};
};

/// Readies an imported module for the optimizer. Throws a usage error if the options name layers,
/// and nothing is to be narrowed.
HalfScope prepare_for_halves(Module& imported, const HalfOptions& options);

/// Rescales an optimized module as the options say, and decides which of its layers are narrow.
/// Those that are `in_bytes` are not.
std::vector<Layer> choose_layers(Module& module, const HalfScope& scope, const HalfOptions& options,
                                 const WeightOptions& weights,
                                 const std::unordered_set<const Node*>& in_bytes = {});

/// Returns the gathers whose rows are on their way into narrow layers.
Gathers find_embeddings(const Module& module, std::span<const Layer> layers);

struct LayerReport {
  explicit LayerReport(const Layer& layer);

  static constexpr std::string_view in_bytes = "it is in 8 bits";

  const char* type() const {
    return why_wide.empty() ? "f16" : why_wide == in_bytes ? "int8" : "f32";
  }

  std::string name;
  std::string_view operator_name;
  /// It is empty for a layer in half floats.
  std::string_view why_wide;
  int exponent;
};

}  // namespace pith

// The step that gives an optimized module's weights the precisions that the user asks for.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "converter/weights/quantizer.h"
#include "optimizer/ir/graph.h"

namespace pith {

struct WeightOptions {
  bool is_lossy() const;
  /// Returns what the rules must expect for weights of this shape.
  Narrowing narrowing(const Shape& shape) const;

  /// The precision of the tensors that `named` does not cover, unless it suits them badly.
  Precision precision;
  /// Precisions by the name of a tensor or of a node that reads it, where `*` stands for any text.
  /// A tensor's exact name counts first, and then the longest pattern.
  std::map<std::string, Precision> named;
  /// Whether `named` is still to be chosen by calibration, which only the command can do.
  bool automatic = false;
  /// Whether products with 8-bit weights quantize their inputs as they run.
  bool integer_activations = false;
  /// See `Quantizer`.
  bool symmetric = false;
};

/// The weights of products, convolutions or recurrent cells, or a table that gather reads. Equal
/// constants are one tensor.
struct WeightTensor {
  /// Returns the precision that it gets where `wanted` is asked of a whole model.
  Precision suited(Precision wanted) const;
  Quantizer::Result at(Precision precision, bool symmetric = false) const;
  void replace_with(const Constant& narrowed) const;

  /// It is unique in the module.
  std::string name;
  /// The other names that select it: those of its readers, and of equal constants.
  std::vector<std::string> aliases;
  Constant values;
  std::vector<Use> uses;
};

/// Returns the weight tensors in the order of their first use.
std::vector<WeightTensor> find_weights(const Module& module);

struct WeightReport {
  std::string name;
  /// The first node that reads it. It may be empty.
  std::string reader;
  Shape shape;
  Precision precision;
  /// Why it does not have the precision that was asked for, if the user should know.
  std::string note;
};

/// Returns the precision that the options give each tensor by name. Throws a usage error if a name
/// fits none.
std::vector<std::optional<Precision>> named_precisions(std::span<const WeightTensor> tensors,
                                                       const WeightOptions& options);

using Gathers = std::unordered_set<const Node*>;

/// What a product that calibration has given 8-bit inputs asks of its weights. See `Quantizer`.
struct WeightDemands {
  /// A static product has these, and needs symmetric weights. A dynamic one has none.
  std::vector<float> least_scales;
  std::vector<float> directions;
};

using IntegerProducts = std::unordered_map<const Node*, WeightDemands>;

/// Tensors that came quantized keep their integers, and are not reported. Those of products in half
/// floats, and tables that only `embeddings` read, are no wider than f16. Those of `integers` are
/// bytes, however small.
std::vector<WeightReport> compress_weights(Module& module, const WeightOptions& options,
                                           const Gathers& embeddings = {},
                                           const IntegerProducts& integers = {});

/// Replaces a dense or a conv by one that quantizes its input as it runs.
void make_dynamic(Node& product);

}  // namespace pith

// What the user and the other steps ask of the weights, and what is reported of them.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "converter/weights/precision.h"
#include "optimizer/ir/graph.h"

namespace pith {

class Roundings;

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
  /// Whether products with integer weights quantize their inputs as they run.
  bool integer_activations = false;
  /// See `Quantizer`.
  bool symmetric = false;
  /// The integers that samples have chosen. Any other tensor is rounded to the nearest.
  std::shared_ptr<const Roundings> roundings = {};
  /// The checksum that the source's files must have, where a plan has brought the roundings.
  std::optional<uint64_t> source_checksum = {};
};

struct WeightReport {
  std::string name;
  /// The first node that reads it. It may be empty.
  std::string reader;
  Shape shape;
  Precision precision;
  /// Why it does not have the precision that was asked for, if the user should know.
  std::string note;
  /// Whether samples chose its integers.
  bool is_calibrated = false;
};

using Gathers = std::unordered_set<const Node*>;

/// What a product that calibration has given 8-bit inputs asks of its weights. See `Quantizer`.
struct WeightDemands {
  /// A static product has these, and needs symmetric weights. A dynamic one has none.
  std::vector<float> least_scales;
  std::vector<float> directions;
};

using IntegerProducts = std::unordered_map<const Node*, WeightDemands>;

}  // namespace pith

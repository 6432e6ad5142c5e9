// The names by which a plan knows the float tensors of an optimized module.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "converter/halves/layers.h"
#include "converter/integers/options.h"

namespace pith {

/// A tensor's name is two words: that of a node or an input, and a part such as "result".
class TensorNames {
 public:
  explicit TensorNames(const Module& module);

  /// Returns the empty text for a value that is no computed float32 tensor.
  const std::string& of(const Value& value) const;
  /// These name the stages within a product: its sums with the bias, and those with the residual.
  std::string of_sums(const Node& product) const;
  std::string of_added(const Node& product) const;
  /// It names the copy of a float tensor that is scaled by channel on its way into products.
  std::string of_smoothed(const Value& value) const;
  /// It names the sums of a product that are scaled by channel until they are floats again.
  std::string of_evened(const Node& product) const;

  void give(const Value& value, std::string name) { names_[&value] = std::move(name); }

  /// Throws an `Error` if the options measure a tensor that the module lacks.
  void check(const IntegerOptions& options) const;

  /// They are named as `find_layers` names them.
  std::vector<Layer> nodes;

 private:
  std::string part_of(const Node& node, std::string_view part) const;

  std::unordered_map<const Value*, std::string> names_;
};

/// Returns what the options know of a tensor, which may be nothing.
const Measurement& measurement_of(const IntegerOptions& options, const std::string& tensor);

}  // namespace pith

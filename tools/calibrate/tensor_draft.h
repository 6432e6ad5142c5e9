// A copy of an optimized module in which the tensors that may be rounded can be watched.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "converter/integers/tensor_names.h"

namespace pith::calibrate {

struct TensorDraft {
  explicit TensorDraft(const Module& optimized) : module(optimized.clone()), names(*module) {}

  /// Splits the products' epilogues, and returns those tensors by name. `before_bounds` adds the
  /// sums before a relu or a clamp, which are never rounded.
  std::map<std::string, Value*> expose_tensors(bool before_bounds);

  std::unique_ptr<Module> module;
  TensorNames names;
};

/// Returns the products that take a value as their input, in the order of their making.
std::vector<const Node*> products_reading(const Value& value);

/// Keeps a plan short.
float with_few_digits(double number);

}  // namespace pith::calibrate

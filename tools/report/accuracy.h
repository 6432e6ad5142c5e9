// What a calibration found out about where a converted model's error comes from.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace pith {

/// A layer's arithmetic, or the rounding of a weight tensor, as a cause of the outputs' error.
struct ErrorCause {
  /// It is spelt as in a plan.
  std::string name;
  /// The first of the `origins` of the node, or of a node that reads the tensor. If it is empty,
  /// the cause belongs to the node that is called `name`.
  std::string origin;
  /// What it has in the file, such as "int8", "f16" or "int4/128".
  std::string precision;
  /// Its part, from 0 to 1, of the error that all causes in its list make in the file.
  double share = 0;
  /// Its part if all of them were at their narrowest. That tells why a wide one was kept wide.
  std::optional<double> sensitivity = {};
};

struct Accuracy {
  /// The worst cosine of any output on any sample.
  double cosine = 1;
  /// Either may be empty, and they may be in any order.
  std::vector<ErrorCause> layers = {};
  std::vector<ErrorCause> weights = {};
};

}  // namespace pith

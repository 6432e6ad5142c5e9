// Works out the types of an operator's results, with the shape rules that the device uses too.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "optimizer/ir/graph.h"

namespace pith {

/// An operator on its operands, whether or not there is a node for it yet.
struct Operation {
  static Operation of(const Node& node);

  Op op;
  const Attributes& attributes;
  std::span<Value* const> operands;
  SizeAlgebra& sizes;
};

/// What is known of one result.
struct Inferred {
  Type type;
  std::optional<std::vector<Size>> contents = {};
};

/// The operator must have a kernel. Throws a `TypeError` if it would surely fail.
std::vector<Inferred> infer(const Operation& operation);

/// Takes any node. The results of `custom` keep the types that they have.
std::vector<Inferred> infer(const Node& node);

/// Truths, of which at least one must be 1.
using Alternatives = std::vector<Size>;

/// Returns those requirements of a node's shape rule that only a run can check.
std::vector<Alternatives> open_requirements(const Node& node);

/// Adds to what is known of a value. Sizes that involve a symbol made since `mark` say nothing.
/// Returns whether anything changed.
bool refine(Value& value, const Inferred& known, SizeAlgebra::Mark mark);

}  // namespace pith

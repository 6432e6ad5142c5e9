// An ensemble of decision trees, whichever ONNX operator described it, and the graph that runs it.
#pragma once

#include <cstdint>
#include <vector>

#include "converter/onnx/importers/operands.h"

namespace pith {

/// TreeEnsemble numbers these in this order.
enum class Aggregate : uint8_t { average, sum, min, max };

struct Forest {
  /// The index of a branch, or ~n for the leaf n.
  using Link = int64_t;

  struct Branch {
    int64_t feature;
    /// Bits of TreeNode::Outcome.
    int32_t test;
    double threshold;
    Link if_true;
    Link if_false;
    std::vector<double> members = {};
  };

  struct Vote {
    int64_t target;
    double weight;
  };

  /// Aggregates the votes of the leaves that the rows of x reach, as [rows, targets] in the type
  /// of x, which is f32 or f64. A target without votes has 0. Throws if the trees are malformed.
  Formula scores(const NodeImport& node, const Formula& x, int64_t targets,
                 Aggregate aggregate) const;

  std::vector<Link> roots;
  /// Branches come in any order, and may share what lies below them.
  std::vector<Branch> branches;
  std::vector<std::vector<Vote>> leaves;
};

}  // namespace pith

// What the graph does with an input's integers, and so which of them make sense.
#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "optimizer/ir/graph.h"

namespace pith::verify {

struct InputRole {
  /// The sizes of the axes that it indexes, less what is added to it first.
  std::vector<Size> bounds;
  /// The constants that it is compared with, and their neighbours where the order matters.
  std::set<int64_t> boundary_values;
  /// It becomes a truth value or a factor.
  bool is_weight = false;
  /// Positions are compared with it.
  bool is_length = false;
};

InputRole role_of(const Value& input);

}  // namespace pith::verify

// What the graph does with an input, and so which of its values make sense.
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
  /// Another input is larger, so that a few floats in this one are likely to be settings.
  bool is_beside_data = false;
};

InputRole role_of(const Value& input);

}  // namespace pith::verify

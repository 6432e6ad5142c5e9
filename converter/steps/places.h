// Follows the tokens through the operators that treat each of them by itself.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "optimizer/ir/graph.h"

namespace pith {

/// Where a tensor has its entry for each token. The axis may be merged with others, as the batch
/// and the tokens are in [batch * tokens, width].
struct Place {
  bool operator==(const Place&) const = default;

  size_t axis;
  /// How many tokens there are.
  Size length;
  /// How many neighbours along the axis belong to one token.
  int64_t inner = 1;
};

/// For each operand, where it has the tokens, or nothing if all of them read the same of it.
using Places = std::vector<std::optional<Place>>;

/// Returns nothing unless the node's first result has, for each token, what follows from the
/// operands' entries for that token alone. Attention's keys count as read by all queries.
std::optional<Places> operand_places(const Node& node, Place result);

}  // namespace pith

// Gathers what a graph does with its open sizes, in every branch: which it takes to be equal, and
// which it lengthens, slides a window along, or attends over.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "optimizer/ir/graph.h"
#include "optimizer/ir/size_substitution.h"

namespace pith {

struct SizeUses {
  /// Why two sizes go together. An earlier one binds more tightly.
  enum class Bond : uint8_t {
    /// An operator fails unless they are equal.
    demand,
    /// They are equal, unless one is 1.
    broadcast,
    /// One is the other after a branch, or within a loop.
    region,
  };

  struct Link {
    Size a;
    Size b;
    Bond bond;
  };

  explicit SizeUses(const Module& module);

  std::vector<Link> links;

  // These are keyed by the symbols that the length of an operand's axis is made of.

  /// What the axis is first concatenated to.
  std::map<SizeKey, Size> lengthened;
  /// The result of that is then rearranged by indices, as GroupQueryAttention's KV cache is.
  std::set<SizeKey> indexed;
  /// What each convolution or pooling along it leaves, in the graph's order.
  std::map<SizeKey, std::vector<Size>> windowed;
  /// It is broadcast against a size that is fixed at 1, which demands nothing of it.
  std::set<SizeKey> beside_one;
  /// Attention or a mean runs along it. Unlike a sum, these tell zeros from no entries.
  std::set<SizeKey> attended;
  std::set<SizeKey> averaged;
};

}  // namespace pith

// What a conversion takes off the hands of an app that steps through a decoder.
#pragma once

#include <cstdint>
#include <optional>

namespace pith {

struct StepOptions {
  /// Whether the file works out the mask, the positions and the branch flag from its state.
  bool tokens_only = false;
  /// Whether the outputs that have an entry for each token keep only the last.
  bool last_position = false;
  /// The most tokens that go through the graph at once, if the user has said. 0 is no limit.
  std::optional<int64_t> piece;
};

}  // namespace pith

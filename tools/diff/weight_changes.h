// Pairs the weights of two files, and says what became of each.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "converter/pipeline/stored_model.h"

namespace pith {

/// What a report keeps of a `StoredWeight`.
struct WeightSummary {
  std::string name;
  /// The first reader, and how many there are.
  std::string reader;
  size_t readers = 0;
  Shape shape;
  std::string encoding;
  uint64_t bytes = 0;
};

/// Both are infinite where a NaN or an infinity came or went.
struct Distance {
  /// The largest difference in any one element.
  double largest = 0;
  /// The norm of the difference, over the larger of the two norms.
  double relative = 0;
};

struct WeightChange {
  WeightSummary before;
  WeightSummary after;
  /// It is "contents", "name", "reader" or "likeness".
  std::string_view matched_by;
  /// It lists some of "shape", "encoding", "values" and "readers".
  std::vector<std::string_view> changes;
  /// It is present where the values have changed.
  std::optional<Distance> distance;
};

/// Each list is in the order of a file.
struct WeightChanges {
  std::vector<WeightSummary> added;
  std::vector<WeightSummary> removed;
  std::vector<WeightChange> changed;
  int64_t unchanged = 0;
};

/// Files of two formats name their readers differently, so `compare_readers` is false for them.
WeightChanges compare_weights(std::span<const StoredWeight> before,
                              std::span<const StoredWeight> after, bool compare_readers);

}  // namespace pith

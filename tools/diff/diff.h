// What `pith diff` finds between two converted files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tools/diff/weight_changes.h"
#include "tools/report/report.h"

namespace pith {

/// A change to something that has a name. A side that lacks the thing has no value.
template <class T>
struct Change {
  std::string name;
  std::optional<T> before;
  std::optional<T> after;
};

struct Differences {
  struct File {
    StoredModel model;
    /// The sizes at which its costs hold, if any size lacks a range.
    std::vector<std::string> example_sizes;
  };

  struct Port {
    /// Compares all but the position.
    bool operator==(const Port& other) const {
      return type == other.type && has_default == other.has_default && labels == other.labels &&
             scale == other.scale && zero_point == other.zero_point;
    }

    size_t position = 0;
    std::string type;
    bool has_default = false;
    std::optional<Labels> labels;
    /// It is present where bytes stand for floats.
    std::optional<float> scale = {};
    int zero_point = 0;
  };

  struct Ports {
    bool empty() const { return changes.empty() && !reordered; }

    std::vector<Change<Port>> changes;
    /// Whether any that both files have stands at another position.
    bool reordered = false;
  };

  File before;
  File after;
  /// Whether the files are equal byte for byte.
  bool identical = false;
  Ports inputs;
  Ports outputs;
  /// The counts by operator.
  std::vector<Change<int64_t>> operators;
  /// The counts by operator and attributes, for the operators that are as frequent as they were.
  std::vector<Change<int64_t>> attributes;
  WeightChanges weights;
  std::vector<Change<std::string>> metadata;
};

/// Compares two converted models of any formats. Throws an `Error`.
Differences diff(const std::filesystem::path& old_path, const std::filesystem::path& new_path,
                 size_t threads);

void print_text(const Differences& differences);
void to_json(Json& json, const Differences& differences);

}  // namespace pith

// Converts one model of a manifest, and holds it to its budgets.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/check/manifest.h"

namespace pith::check {

struct Finding {
  /// A budget's key, or "converts" or "answers".
  std::string_view subject;
  bool is_kept = true;
  std::string detail;
};

struct Outcome {
  bool is_kept() const;

  std::string name;
  std::vector<Finding> findings;
  std::optional<verify::Verdict> verdict;
};

/// Whatever goes wrong with the model is a finding. Writes none of the project's files.
Outcome hold_to_budgets(const Entry& entry);

}  // namespace pith::check

// Converts a manifest's models, holds them to their budgets, and shows how they fared.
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

struct Outcomes {
  /// Returns a text such as "2 of 3 models pass".
  std::string tally() const;
  bool are_kept() const;

  std::vector<Outcome> models;
};

void print_text(const Outcomes& outcomes);
void to_json(Json& json, const Outcomes& outcomes);
/// Writes a test suite for each model, and a test case for each finding.
std::string junit_xml(const Outcomes& outcomes);
std::string markdown_summary(const Outcomes& outcomes);

}  // namespace pith::check

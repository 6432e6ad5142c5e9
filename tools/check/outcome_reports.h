// Shows how a manifest's models fared, in each form that a person or a CI service reads.
#pragma once

#include <string>
#include <vector>

#include "tools/check/budgets.h"
#include "tools/report/report.h"

namespace pith::check {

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

// What a verification finds.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tools/report/report.h"
#include "tools/verify/judging/budget.h"
#include "tools/verify/source/reference.h"

namespace pith::verify {

struct Verdict {
  struct Run {
    std::string origin;
    /// Each input's name and type.
    std::vector<std::pair<std::string, std::string>> inputs;
    ReferenceKind reference = ReferenceKind::recorded;
    /// It is empty if all is right.
    std::string mismatch;
  };

  struct Output {
    std::string name;
    Budget budget;
    /// The worst over all runs. It is absent if the output was never compared.
    std::optional<Difference> worst;
    /// Why it was not compared in some run.
    std::string skip_reason;
    /// Why it is right although its error is large.
    std::string remark;
    /// How all runs together break its budget.
    std::string breach;
    bool is_right = true;
  };

  struct Cause {
    std::string node;
    std::string rule;
    std::filesystem::path case_folder;
  };

  /// Returns the first mismatch, or the empty text.
  std::string mismatch() const;
  /// Returns what was left unchecked and what to do about it, or the empty text.
  std::string gap() const;

  std::string source;
  std::string file;
  /// The name of the reference that was run, if any was.
  std::string reference;
  bool is_weaker = false;
  bool is_lossy = false;
  /// What holds for an output, unless it has a budget of its own.
  Budget common;
  std::vector<Run> runs;
  std::vector<Output> outputs;
  /// The subgraphs that no input reached, and those of them that were then forced to run.
  std::vector<std::string> unreached;
  std::vector<std::string> forced;
  /// What kept the check from being whole, and what to do about it.
  std::string obstacle;
  std::optional<Cause> cause;
  /// Sentences on what else a reader should know.
  std::vector<std::string> notes;
};

void print_text(const Verdict& verdict);
void to_json(Json& json, const Verdict& verdict);

/// Returns an output's figures, as "error 1.2e-06, cosine 1.00000".
std::string figures_of(const Verdict::Output& output);

/// Returns the mismatch, with its node and rule, or else the gap. Returns nothing if all is right.
std::optional<Error> failure_of(const Verdict& verdict);

}  // namespace pith::verify

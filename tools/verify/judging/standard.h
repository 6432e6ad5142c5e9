// Which budget each output is held to.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "converter/options/options.h"
#include "tools/verify/judging/budget.h"
#include "tools/verify/judging/output_facts.h"

namespace pith::verify {

/// What users ask for.
struct Budgets {
  /// Returns the budget for an output, if they chose one.
  std::optional<Budget> chosen_for(const std::string& output) const;

  /// The key is a name, or a pattern with `*`. A name counts first, and then the longest pattern.
  std::map<std::string, Budget> named;
  /// It is for the other outputs, unless it is empty.
  Budget common;
};

/// What rounding a file's weights, activations or caches is expected to cost.
struct Grade {
  /// Returns the grade of the narrowest precision, or null if nothing is rounded.
  static const Grade* of(const std::filesystem::path& file, const ConvertOptions& options);
  /// It is also what a float32 file is held to, where rounding alone moves its answers far.
  static const Grade& of_bytes();

  /// Returns the default budget.
  Budget budget_for(const OutputFacts& facts) const;

  /// See `NoisyModel`.
  double weight_noise;
  /// See `pair_rows`.
  double row_tolerance;
  /// The share of values that may be off their own scale, since noise has long tails.
  double outliers;
  double cosine;
  /// Classes are judged by KL, and states by the answers that they lead to, so these need less.
  double lesser_cosine;
  double kl;
  double top_1;
  double matched;
  double spectral_distance;
  /// What users are told when a file breaks its budget.
  std::string_view advice =
      "The file's weights are rounded. Wider ones, or --weights auto, lose less.";
  /// See `NoisyModel` for both.
  double cache_noise = 0;
  double join_noise = 0;
};

/// Returns the default tolerance, for a file whose weights are not rounded.
double tolerance_for(const OutputFacts& facts);

}  // namespace pith::verify

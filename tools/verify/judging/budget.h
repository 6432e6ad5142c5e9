// What a right answer keeps to.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tools/verify/judging/difference.h"

namespace pith::verify {

struct Budget {
  /// Sets the bound that has a member's name. Throws a usage error.
  void set(std::string_view key, double bound);
  /// Returns the bounds that are set, by those names.
  std::vector<std::pair<std::string_view, double>> bounds() const;

  /// Returns how one run's difference breaks it, or the empty text.
  std::string breach(const Difference& difference) const;
  /// Does the same for the means, which are held only over all runs together.
  std::string breach_of_means(const Difference& pooled) const;

  /// With this, integers must be equal and all rows matched.
  std::optional<double> max_error;
  /// It is also the least share of integers that are equal, and of rows that are matched.
  std::optional<double> min_cosine;
  std::optional<double> max_spectral_distance;
  // These are means.
  std::optional<double> max_kl;
  std::optional<double> min_top_1;
  std::optional<double> min_matched;
};

/// Reads "OUTPUT=KEY:BOUND,KEY:BOUND". Throws a usage error.
std::pair<std::string, Budget> parse_budget(std::string_view text);

}  // namespace pith::verify

#include "tools/verify/judging/budget.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "converter/options/arguments.h"
#include "optimizer/errors/error.h"
#include "optimizer/errors/suggestions.h"
#include "optimizer/ir/spelling.h"

namespace pith::verify {
namespace {

struct Key {
  std::string_view name;
  std::optional<double> Budget::* bound;
  double least = 0;
  double most = 1e9;
};

constexpr Key keys[] = {
    {"max_error", &Budget::max_error},
    {"min_cosine", &Budget::min_cosine, -1, 1},
    {"max_kl", &Budget::max_kl},
    {"min_top_1", &Budget::min_top_1, 0, 1},
    {"min_matched", &Budget::min_matched, 0, 1},
    {"max_spectral_distance", &Budget::max_spectral_distance},
};

std::string over(std::string_view measure, std::optional<double> figure,
                 std::optional<double> most) {
  if (!most || (figure && *figure <= *most)) return "";
  if (!figure) return fmt::format("it has no {}", measure);
  return fmt::format("its {} is {:.3g}, and the most allowed {:g}", measure, *figure, *most);
}

std::string under(std::string_view measure, std::optional<double> figure,
                  std::optional<double> least) {
  if (!least || (figure && *figure >= *least)) return "";
  if (!figure) return fmt::format("it has no {}", measure);
  return fmt::format("its {} is {:.5f}, and the least allowed {:g}", measure, *figure, *least);
}

std::string first_of(std::initializer_list<std::string> breaches) {
  const auto* found = std::ranges::find_if_not(breaches, &std::string::empty);
  return found != breaches.end() ? *found : "";
}

std::string error_breach(const Difference& difference, std::optional<double> tolerance) {
  if (!tolerance || difference.error <= *tolerance) return "";
  return fmt::format("its error is {:.1e}, and the tolerance {:g}", difference.error, *tolerance);
}

/// A cosine is blind to scale. Vectors of one length would have half of this energy.
std::string scale_breach(const Difference& difference, std::optional<double> min_cosine) {
  if (!min_cosine || difference.energy <= 4 * (1 - *min_cosine) + 1e-12) return "";
  return fmt::format("its scale is off: the errors' norm is {:.2g} of its own",
                     std::sqrt(difference.energy));
}

}  // namespace

void Budget::set(std::string_view key, double bound) {
  std::vector<std::string_view> names;
  for (const Key& each : keys) names.push_back(each.name);
  const Key& row = keys[choose("budget", key, names)];
  if (!(bound >= row.least && bound <= row.most)) {
    throw Error(ErrorKind::usage, "{} must be from {:g} to {:g}", key, row.least, row.most);
  }
  this->*row.bound = bound;
}

std::vector<std::pair<std::string_view, double>> Budget::bounds() const {
  std::vector<std::pair<std::string_view, double>> all;
  for (const Key& key : keys) {
    if (const std::optional<double> bound = this->*key.bound) all.emplace_back(key.name, *bound);
  }
  return all;
}

std::string Budget::breach(const Difference& difference) const {
  const bool is_only_heard = bounds().size() == 1 && max_spectral_distance;
  if (!difference.fault.empty() && !(is_only_heard && difference.spectral_distance)) {
    return difference.fault;
  }
  if (difference.fault.empty() && difference.numbers == 0 && difference.matched.count == 0)
    return "";
  const std::optional<double> least_share = max_error ? 1 : min_cosine;
  const bool are_equal = difference.equal_share.value_or(1) >= least_share;
  return first_of({
      under("share of matched rows", difference.matched.value().value_or(1), least_share),
      are_equal ? "" : difference.first_unequal,
      error_breach(difference, max_error),
      under("cosine", difference.cosine.value_or(1), min_cosine),
      scale_breach(difference, min_cosine),
      over("spectral distance", difference.spectral_distance, max_spectral_distance),
  });
}

std::string Budget::breach_of_means(const Difference& pooled) const {
  const Mean& best = pooled.top_1.count > 0 ? pooled.top_1 : pooled.labels;
  return first_of({over("KL divergence", pooled.kl.value(), max_kl),
                   under("top-1 agreement", best.value(), min_top_1),
                   under("share of matched rows", pooled.matched.value(), min_matched)});
}

std::pair<std::string, Budget> parse_budget(std::string_view text) {
  const auto refuse = [&] {
    throw Error(ErrorKind::usage,
                "--budget takes OUTPUT=KEY:BOUND,..., as logits=max_kl:0.1, not '{}'", text);
  };
  const size_t sign = text.rfind('=');
  if (sign == std::string_view::npos || sign + 1 == text.size()) refuse();
  Budget budget;
  for (const std::string& item : split_at_commas(std::array{std::string(text.substr(sign + 1))})) {
    const size_t colon = item.find(':');
    double bound = 0;
    if (colon == std::string::npos || !read_number(item.substr(colon + 1), bound)) refuse();
    budget.set(item.substr(0, colon), bound);
  }
  return {std::string(text.substr(0, sign)), budget};
}

}  // namespace pith::verify

#include "tools/report/costs_text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <span>

namespace pith {
namespace {

constexpr size_t most_named_sizes = 6;

std::string scope_of(const StoredModel::Costs& costs, bool is_measured) {
  if (is_measured) {
    return fmt::format(", measured on the given inputs, since the data decide at {}",
                       costs.decided_at);
  }
  return costs.covers_ranges ? ", for all sizes in the ranges" : "";
}

}  // namespace

std::string multiply_adds_text(uint64_t count) {
  if (count < 10'000) return std::to_string(count);
  double amount = static_cast<double>(count) / 1000;
  std::string_view prefixes = "kMGTPE";
  while (amount >= 999.5) {
    amount /= 1000;
    prefixes.remove_prefix(1);
  }
  return fmt::format("{:.3g} {}", amount, prefixes.front());
}

std::string scope_of_memory(const StoredModel::Costs& costs) {
  return fmt::format(" on {} thread{}{}", costs.threads, costs.threads > 1 ? "s" : "",
                     scope_of(costs, costs.is_memory_measured));
}

std::string scope_of_work(const StoredModel::Costs& costs) {
  return scope_of(costs, costs.is_work_measured);
}

std::string why_unknown(const StoredModel::Costs& costs) {
  if (!costs.decided_at.empty()) return fmt::format("depends on the data, at {}", costs.decided_at);
  const std::span sizes = costs.sizes_without_range;
  if (sizes.empty()) return "is not known, since the model runs at none of the sizes tried";
  const size_t named = std::min(sizes.size(), most_named_sizes);
  return fmt::format("depends on the inputs' shapes: no range for {}{}",
                     fmt::join(sizes.first(named), ", "),
                     named < sizes.size() ? fmt::format(" and {} more", sizes.size() - named) : "");
}

}  // namespace pith

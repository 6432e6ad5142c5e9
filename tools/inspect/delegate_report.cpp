#include "tools/inspect/delegate_report.h"

#include <nlohmann/json.hpp>

namespace pith {
namespace {

using Groups = std::vector<StoredModel::Fallback>;

int64_t count_in(const Groups& groups) {
  int64_t count = 0;
  for (const StoredModel::Fallback& each : groups) count += each.count;
  return count;
}

/// Returns how many operators the delegate runs with its default options.
int64_t delegated(const StoredModel::Delegate& delegate, const StoredModel& model) {
  if (!delegate.failures.empty()) return 0;
  return total(counts_of(model.operators)) - count_in(delegate.fallbacks);
}

std::string partitions_text(const StoredModel::Delegate& delegate) {
  const std::vector<int64_t>& sizes = delegate.partitions;
  if (!delegate.failures.empty()) {
    return fmt::format(", since {} would fail the whole delegate", count_in(delegate.failures));
  }
  if (sizes.size() <= 1) return sizes.empty() ? "" : ", in 1 partition";
  if (delegate.runs_one_partition) {
    return fmt::format(", since by default it runs only the largest of {} partitions",
                       sizes.size());
  }
  return fmt::format(", in {} partitions, of which the largest has {}", sizes.size(), sizes[0]);
}

void print_groups(std::string_view title, std::string_view delegate, const Groups& groups) {
  Table rows;
  for (const StoredModel::Fallback& each : groups) {
    rows.push_back(
        {std::to_string(each.count), std::string(each.name), each.reason, excerpt(each.first)});
  }
  print_section(fmt::format("{} {}", title, delegate), rows);
}

Json json_of(const Groups& groups) {
  return list_of(groups, [](const StoredModel::Fallback& each) {
    return Json{{"operator", each.name},
                {"count", each.count},
                {"reason", each.reason},
                {"first", each.first}};
  });
}

}  // namespace

std::string share_text(const StoredModel::Delegate& delegate, const StoredModel& model) {
  std::string text = fmt::format("{} of {} operators{}", delegated(delegate, model),
                                 total(counts_of(model.operators)), partitions_text(delegate));
  if (delegate.failures.empty() && !delegate.misreadings.empty()) {
    text += fmt::format(", but {} would give wrong results", count_in(delegate.misreadings));
  }
  return delegate.is_predicted ? text + ", by rules read from its source and not run" : text;
}

void print_hazards(const StoredModel& model) {
  for (const StoredModel::Delegate& delegate : model.delegates) {
    print_groups("Would fail all of", delegate.name, delegate.failures);
    print_groups("Would be wrong on", delegate.name, delegate.misreadings);
  }
}

void print_fallbacks(const StoredModel& model) {
  for (const StoredModel::Delegate& delegate : model.delegates) {
    print_groups("Not on", delegate.name, delegate.fallbacks);
  }
}

void add_delegates(Json& json, const StoredModel& model) {
  for (const StoredModel::Delegate& delegate : model.delegates) {
    // An empty list must go on meaning that the delegate runs it all.
    Groups all = delegate.fallbacks;
    all.insert(all.end(), delegate.failures.begin(), delegate.failures.end());
    all.insert(all.end(), delegate.misreadings.begin(), delegate.misreadings.end());
    json["fallbacks"][delegate.name] = json_of(all);
    json["delegates"][delegate.name] = {{"operators", delegated(delegate, model)},
                                        {"partitions", delegate.partitions},
                                        {"runs_one_partition", delegate.runs_one_partition},
                                        {"is_predicted", delegate.is_predicted},
                                        {"failures", json_of(delegate.failures)},
                                        {"misreadings", json_of(delegate.misreadings)}};
  }
}

}  // namespace pith

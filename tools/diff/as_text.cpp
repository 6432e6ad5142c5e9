// The differences, for people. A row starts with + for added, - for removed or ~ for changed.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tools/diff/diff.h"
#include "tools/inspect/sections.h"
#include "tools/report/costs_text.h"

namespace pith {
namespace {

constexpr size_t most_rows = 12;

using Row = Table::value_type;

std::string from_to(const std::string& before, const std::string& after) {
  return before == after ? before : fmt::format("{} -> {}", before, after);
}

using AmountText = std::string (*)(uint64_t);

std::string growth(uint64_t before, uint64_t after, AmountText text) {
  if (before == after || before == 0) return "";
  const double percent = 100.0 * after / before - 100;
  return fmt::format(" ({}{}, {:+.1f}%)", after > before ? '+' : '-',
                     text(std::max(before, after) - std::min(before, after)), percent);
}

std::string change_text(std::optional<uint64_t> before, std::optional<uint64_t> after,
                        AmountText text, bool are_comparable = true) {
  const std::string both =
      from_to(before ? text(*before) : "not known", after ? text(*after) : "not known");
  return before && after && are_comparable ? both + growth(*before, *after, text) : both;
}

std::string sizes_text(const Differences::File& file) {
  return file.example_sizes.empty() ? "none" : fmt::to_string(fmt::join(file.example_sizes, " "));
}

Table totals(const Differences::File& before, const Differences::File& after) {
  const StoredModel& a = before.model;
  const StoredModel& b = after.model;
  Table rows = {{"size", change_text(a.bytes, b.bytes, bytes_text)}};
  if (a.costs || b.costs) {
    const StoredModel::Costs first = a.costs.value_or(StoredModel::Costs());
    const StoredModel::Costs second = b.costs.value_or(StoredModel::Costs());
    const bool same_sizes = before.example_sizes == after.example_sizes;
    rows.push_back({"working memory", change_text(first.working_bytes, second.working_bytes,
                                                  bytes_text, same_sizes)});
    if (first.multiply_adds > 0U || second.multiply_adds > 0U) {
      rows.push_back({"multiply-adds", change_text(first.multiply_adds, second.multiply_adds,
                                                   multiply_adds_text, same_sizes)});
    }
    if (!before.example_sizes.empty() || !after.example_sizes.empty()) {
      rows.push_back({"at example sizes", from_to(sizes_text(before), sizes_text(after))});
    }
  }
  rows.push_back({"converted by", "pith " + from_to(a.converter_version, b.converter_version)});
  rows.push_back({"flags", from_to(a.converter_options, b.converter_options)});
  return rows;
}

template <class T>
Table rows_of(const std::vector<Change<T>>& changes, auto describe) {
  Table rows;
  for (const auto& [name, before, after] : changes) {
    if (before && after) {
      rows.push_back({"~", name, fmt::format("{} -> {}", describe(*before), describe(*after))});
    } else {
      rows.push_back({after ? "+" : "-", name, describe(after ? *after : *before)});
    }
  }
  return rows;
}

Table port_rows(const Differences::Ports& ports, const std::vector<PortDescription>& before,
                const std::vector<PortDescription>& after) {
  Table rows = rows_of(ports.changes, [](const Differences::Port& port) {
    return port.type + (port.has_default ? " with a default" : "") +
           (port.labels ? fmt::format(" ({})", labels_text(*port.labels)) : "") +
           (port.scale ? fmt::format(" (scale {}, zero point {})", *port.scale, port.zero_point)
                       : "");
  });
  for (size_t position = 0; ports.reordered && position < after.size(); ++position) {
    const std::string& name = after[position].name;
    const size_t earlier = std::ranges::find(before, name, &PortDescription::name) - before.begin();
    if (earlier == before.size() || earlier == position) continue;
    rows.push_back({"~", name, fmt::format("position {} -> {}", earlier, position)});
  }
  return rows;
}

Table count_rows(const std::vector<Change<int64_t>>& counts) {
  return rows_of(counts, [](int64_t count) { return std::to_string(count); });
}

/// A reader goes without the path of subgraphs that leads to it.
std::string label_of(const WeightSummary& weight) {
  if (!weight.name.empty()) return weight.name;
  const size_t path_end = weight.reader.rfind(" > ");
  return weight.reader.substr(path_end == std::string::npos ? 0 : path_end + 3);
}

Row row_of(std::string mark, const WeightSummary& weight) {
  return {std::move(mark), label_of(weight), to_string(weight.shape), weight.encoding};
}

Row row_of(const WeightChange& change) {
  const auto& [before, after, matched_by, changes, distance] = change;
  std::vector<std::string> notes;
  if (distance) {
    notes.push_back(fmt::format("values differ by {:.2g}%, at most {:.2g}",
                                100 * distance->relative, distance->largest));
  }
  if (label_of(before) != label_of(after)) {
    notes.push_back("was " + label_of(before));
  } else if (std::ranges::count(changes, "readers") != 0) {
    notes.emplace_back("other nodes read it");
  }
  return {"~", label_of(after), from_to(to_string(before.shape), to_string(after.shape)),
          from_to(before.encoding, after.encoding), fmt::to_string(fmt::join(notes, "; "))};
}

/// Prints only the largest weights of each kind.
void print_weights(const WeightChanges& weights) {
  using Sized = std::vector<std::pair<uint64_t, Row>>;
  Sized removed;
  Sized added;
  Sized changed;
  Sized moved;
  for (const auto& each : weights.removed) removed.emplace_back(each.bytes, row_of("-", each));
  for (const auto& each : weights.added) added.emplace_back(each.bytes, row_of("+", each));
  for (const WeightChange& each : weights.changed) {
    Sized& kind = each.changes.front() == "readers" ? moved : changed;
    kind.emplace_back(each.after.bytes, row_of(each));
  }
  Table rows;
  for (Sized* kind : {&removed, &added, &changed, &moved}) {
    std::ranges::stable_sort(*kind, std::greater(), &Sized::value_type::first);
    for (size_t i = 0; i < std::min(kind->size(), most_rows); ++i)
      rows.push_back((*kind)[i].second);
    if (kind->size() <= most_rows) continue;
    rows.push_back({rows.back().front(),
                    fmt::format("and {} more, which --json lists", kind->size() - most_rows)});
  }
  print_section(
      fmt::format("Weights ({} removed, {} added, {} changed, {} read elsewhere, {} unchanged)",
                  removed.size(), added.size(), changed.size(), moved.size(), weights.unchanged),
      rows);
}

bool lists_nothing(const Differences& found) {
  const StoredModel& a = found.before.model;
  const StoredModel& b = found.after.model;
  return found.inputs.empty() && found.outputs.empty() && found.operators.empty() &&
         found.attributes.empty() && found.metadata.empty() && found.weights.added.empty() &&
         found.weights.removed.empty() && found.weights.changed.empty() &&
         a.converter_version == b.converter_version && a.converter_options == b.converter_options;
}

}  // namespace

void print_text(const Differences& differences) {
  const StoredModel& before = differences.before.model;
  const StoredModel& after = differences.after.model;
  if (differences.identical) {
    print_line("{} and {} are identical.", before.path, after.path);
    return;
  }
  print_line("{} -> {}", before.path, after.path);
  print_table(totals(differences.before, differences.after));
  print_section("Inputs", port_rows(differences.inputs, before.inputs, after.inputs));
  print_section("Outputs", port_rows(differences.outputs, before.outputs, after.outputs));
  print_section("Operators", count_rows(differences.operators));
  print_section("Attributes", count_rows(differences.attributes));
  print_weights(differences.weights);
  print_section("Metadata", rows_of(differences.metadata, excerpt));
  if (lists_nothing(differences)) {
    print_line("\nThe files differ in something else, such as their nodes' names or wiring.");
  }
}

}  // namespace pith

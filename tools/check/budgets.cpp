#include "tools/check/budgets.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "converter/pith/costs.h"
#include "converter/system/contents.h"
#include "runtime_stub/base/printable.h"
#include "tools/report/costs_text.h"
#include "tools/tensors/measured_costs.h"
#include "tools/verify/runtimes/scratch.h"

namespace pith::check {
namespace {

namespace fs = std::filesystem;

Finding within(std::string_view subject, uint64_t bytes, uint64_t most) {
  if (bytes <= most)
    return {subject, true, fmt::format("{:.4g} of {:g} MB", bytes / 1e6, most / 1e6)};
  return {subject, false,
          fmt::format("{:.4g} MB is {} bytes over {:g} MB", bytes / 1e6, bytes - most, most / 1e6)};
}

Finding unknown(std::string_view subject, const StoredModel::Costs& costs) {
  std::string detail = "it " + why_unknown(costs);
  if (!costs.sizes_without_range.empty()) detail += "; bound them with --shape or --dim";
  if (!costs.decided_at.empty()) detail += "; give \"test_data\" to measure it on";
  return {subject, false, printable(detail)};
}

Finding working_memory(const StoredModel::Costs& costs, uint64_t most) {
  constexpr std::string_view subject = "max_working_mb";
  if (!costs.working_bytes) return unknown(subject, costs);
  Finding finding = within(subject, *costs.working_bytes, most);
  finding.detail += printable(scope_of_memory(costs));
  return finding;
}

Finding multiply_adds(const StoredModel::Costs& costs, uint64_t most) {
  constexpr std::string_view subject = "max_multiply_adds";
  if (!costs.multiply_adds) return unknown(subject, costs);
  const uint64_t count = *costs.multiply_adds;
  const std::string relation = count <= most ? "of" : fmt::format("is {} over", count - most);
  return {subject, count <= most,
          fmt::format("{} {} {}{}", multiply_adds_text(count), relation, multiply_adds_text(most),
                      printable(scope_of_work(costs)))};
}

void check_costs(const Entry& entry, const fs::path& file, std::vector<Finding>& findings) {
  const Budgets& budgets = entry.budgets;
  if (!budgets.max_working_bytes && !budgets.max_multiply_adds) return;
  StoredModel::Costs costs = find_costs(load_model(file), entry.threads);
  if (!costs.working_bytes || budgets.max_multiply_adds) {
    measure_open_costs(file, entry.verification.inputs, costs);
  }
  if (budgets.max_working_bytes)
    findings.push_back(working_memory(costs, *budgets.max_working_bytes));
  if (budgets.max_multiply_adds)
    findings.push_back(multiply_adds(costs, *budgets.max_multiply_adds));
}

Finding operators(const StoredModel& model, const std::vector<std::string>& allowed) {
  std::vector<std::string> others;
  for (const auto& [name, count] : model.operators) {
    if (std::ranges::count(allowed, name) == 0)
      others.push_back(fmt::format("{} ({})", name, count));
  }
  if (others.empty()) return {"operators", true, fmt::format("{} kinds", model.operators.size())};
  return {"operators", false, fmt::format("not allowed: {}", fmt::join(others, ", "))};
}

Finding integer_graph(const StoredModel& model) {
  constexpr std::string_view subject = "integer_graph";
  std::vector<std::string> floats;
  for (const StoredModel::TypedOperators& each : model.operator_types) {
    if (!each.uses_floats) continue;
    floats.push_back(fmt::format("{} {}{}{}", each.count, each.name,
                                 each.first.empty() ? "" : ", first at ", each.first));
  }
  if (floats.empty()) return {subject, true, "no operator is on floats"};
  const auto is_float = [](const PortDescription& port) { return is_real(port.element); };
  const bool has_float_ports =
      std::ranges::any_of(model.inputs, is_float) || std::ranges::any_of(model.outputs, is_float);
  return {subject, false,
          printable(fmt::format("on floats: {}{}", fmt::join(floats, "; "),
                                has_float_ports ? ". The ports are floats; see --ports" : ""))};
}

Finding ports(std::string_view subject, const std::vector<PortDescription>& actual,
              const Ports& wanted) {
  const auto unspaced = [](std::string type) {
    std::erase(type, ' ');
    return type;
  };
  const bool same = std::ranges::equal(actual, wanted, [&](const auto& port, const auto& each) {
    return port.name == each.first && unspaced(port.type) == unspaced(each.second);
  });
  if (same) return {subject, true, "as listed"};
  std::vector<std::string> listed;
  for (const auto& port : actual) listed.push_back(fmt::format("{:?}: {:?}", port.name, port.type));
  return {subject, false, fmt::format("they are {{{}}}", fmt::join(listed, ", "))};
}

const StoredModel::Delegate& delegate_named(const StoredModel& model, std::string_view name) {
  return *std::ranges::find(model.delegates, name, &StoredModel::Delegate::name);
}

/// Adds a text such as "gpu leaves 2 GATHER (its indices are no vector)" for each group.
void add_faults(std::vector<std::string>& faults, std::string_view delegate, std::string_view verb,
                const std::vector<StoredModel::Fallback>& groups) {
  for (const StoredModel::Fallback& each : groups) {
    faults.push_back(
        fmt::format("{} {} {} {} ({})", delegate, verb, each.count, each.name, each.reason));
  }
}

void add_hazards(std::vector<std::string>& faults, const StoredModel::Delegate& delegate) {
  add_faults(faults, delegate.name, "fails on", delegate.failures);
  add_faults(faults, delegate.name, "misreads", delegate.misreadings);
}

Finding delegates(const StoredModel& model, const std::vector<std::string>& names) {
  std::vector<std::string> faults;
  for (const std::string& name : names) {
    add_hazards(faults, delegate_named(model, name));
    add_faults(faults, name, "leaves", delegate_named(model, name).fallbacks);
  }
  if (faults.empty())
    return {"delegates", true, fmt::format("all on {}", fmt::join(names, " and "))};
  return {"delegates", false, fmt::to_string(fmt::join(faults, "; "))};
}

Finding partitions(const StoredModel& model, const Budgets& budgets) {
  std::vector<std::string> counts;
  std::vector<std::string> faults;
  for (const auto& [name, most] : budgets.max_partitions) {
    const StoredModel::Delegate& delegate = delegate_named(model, name);
    const int64_t count = std::ssize(delegate.partitions);
    counts.push_back(fmt::format("{} of at most {} on {}", count, most, name));
    add_hazards(faults, delegate);
    if (count > most) faults.push_back(fmt::format("{} has {}, over {}", name, count, most));
    if (count == 0) faults.push_back(fmt::format("{} takes nothing", name));
  }
  return {"max_partitions", faults.empty(),
          fmt::to_string(fmt::join(faults.empty() ? counts : faults, "; "))};
}

Finding up_to_date(const Entry& entry, const fs::path& fresh) {
  const bool exists = fs::exists(entry.output);
  if (exists && have_same_bytes(entry.output, fresh)) {
    return {"up_to_date", true, "the same bytes"};
  }
  return {"up_to_date", false,
          fmt::format("'{}' {}; convert the model again with the manifest's flags",
                      entry.output.string(),
                      exists ? "is not what the model converts to" : "is missing")};
}

Finding answers(const verify::Verdict& verdict) {
  if (const std::optional<Error> failure = failure_of(verdict))
    return {"answers", false, failure->what()};
  // The figures are those of the output that is furthest off.
  const auto error_of = [](const verify::Verdict::Output& each) { return each.worst->error; };
  const auto& furthest = *std::ranges::max_element(verdict.outputs, {}, error_of);
  std::string detail = figures_of(furthest);
  if (verdict.outputs.size() > 1) detail += printable(fmt::format(" in '{}'", furthest.name));
  detail += fmt::format(" against {}",
                        verdict.reference.empty() ? "the recorded outputs" : verdict.reference);
  if (verdict.is_weaker) detail += ", which is the weaker check";
  if (!verdict.notes.empty())
    detail += printable(fmt::format(". {}", fmt::join(verdict.notes, " ")));
  return {"answers", true, detail};
}

void check_file(const Entry& entry, const fs::path& file, std::vector<Finding>& findings) {
  const StoredModel model = describe_file(file.string());
  const Budgets& budgets = entry.budgets;
  findings.push_back({"converts", true, fmt::format("{:.4g} MB", model.bytes / 1e6)});
  if (budgets.max_file_bytes)
    findings.push_back(within("max_file_mb", model.bytes, *budgets.max_file_bytes));
  check_costs(entry, file, findings);
  if (budgets.operators) findings.push_back(operators(model, *budgets.operators));
  if (budgets.integer_graph) findings.push_back(integer_graph(model));
  if (budgets.inputs) findings.push_back(ports("inputs", model.inputs, *budgets.inputs));
  if (budgets.outputs) findings.push_back(ports("outputs", model.outputs, *budgets.outputs));
  if (!budgets.delegates.empty()) findings.push_back(delegates(model, budgets.delegates));
  if (!budgets.max_partitions.empty()) findings.push_back(partitions(model, budgets));
  if (budgets.up_to_date) findings.push_back(up_to_date(entry, file));
}

}  // namespace

bool Outcome::is_kept() const { return std::ranges::all_of(findings, &Finding::is_kept); }

Outcome hold_to_budgets(const Entry& entry) {
  Outcome outcome = {entry.name};
  const verify::ScratchFolder folder;
  const fs::path file = folder / fmt::format("model{}", backend_for(entry.output).extension);
  try {
    convert(entry.source, file, entry.verification.conversion);
    check_file(entry, file, outcome.findings);
    if (!entry.verifies) return outcome;
    outcome.verdict = verify::verify(entry.source, file, entry.verification);
    outcome.verdict->file = entry.output.string();
    outcome.findings.push_back(answers(*outcome.verdict));
  } catch (const std::runtime_error& error) {
    outcome.findings.push_back(
        {outcome.findings.empty() ? "converts" : "answers", false, error.what()});
  }
  return outcome;
}

}  // namespace pith::check

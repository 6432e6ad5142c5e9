#include "converter/onnx/diagnostics.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "runtime_stub/base/printable.h"

namespace pith {

void Diagnostics::report(std::string_view where, const Error& error) {
  problems_.push_back({error.kind(), std::string(where), error.what()});
}

void Diagnostics::warn(std::string_view where, std::string_view message) {
  warnings_.push_back(fmt::format("{}: {}", where, message));
}

void Diagnostics::rewind(Mark mark) {
  problems_.resize(mark.problems);
  warnings_.resize(mark.warnings);
  for (; looks_.size() > mark.looks; looks_.pop_back()) looked_at_.erase(looks_.back());
}

bool Diagnostics::first_look_at(const void* part) {
  if (!looked_at_.insert(part).second) return false;
  looks_.push_back(part);
  return true;
}

void Diagnostics::add_to(ImportReport& report) const {
  std::set<std::pair<std::string_view, std::string_view>> seen;
  for (const Problem& problem : problems_) {
    if (seen.emplace(problem.where, problem.message).second) report.problems.push_back(problem);
  }
  for (const std::string& warning : warnings_) {
    if (seen.emplace(warning, "").second) report.warnings.push_back(warning);
  }
}

void throw_if_problems(const ImportReport& report) {
  if (report.problems.empty()) return;
  std::vector<std::vector<const Problem*>> groups;
  std::unordered_map<std::string_view, size_t> group_of;
  for (const Problem& problem : report.problems) {
    const auto [entry, added] = group_of.emplace(problem.message, groups.size());
    if (added) groups.emplace_back();
    groups[entry->second].push_back(&problem);
  }

  constexpr size_t most_places = 3;
  std::string text = groups.size() == 1 ? "" : fmt::format("{} problems", groups.size());
  for (const auto& group : groups) {
    text += (groups.size() == 1 ? "" : "\n  ") + printable(group[0]->message);
    for (size_t i = 0; i < std::min(group.size(), most_places); ++i) {
      text += "\n    at " + printable(group[i]->where);
    }
    if (group.size() > most_places)
      text += fmt::format("\n    and {} more", group.size() - most_places);
  }

  // A system error may be the cause of the others.
  for (const ErrorKind kind : {ErrorKind::system, ErrorKind::invalid}) {
    if (std::ranges::count(report.problems, kind, &Problem::kind) > 0)
      throw Error(kind, "{}", text);
  }
  throw Error(ErrorKind::unsupported, "{}", text);
}

}  // namespace pith

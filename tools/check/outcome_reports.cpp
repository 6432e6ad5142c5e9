// Shows how a manifest's models fared, in each form that a person or a CI service reads.

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "tools/check/budgets.h"
#include "tools/report/text_layout.h"

namespace pith::check {
namespace {

/// Returns valid UTF-8 for XML or Markdown, with a character reference for each of `special`.
std::string as_text(std::string bytes, std::string_view special) {
  const auto is_lost = [&](char letter) {
    return static_cast<uint8_t>(letter) < ' ' && special.find(letter) == std::string_view::npos;
  };
  std::ranges::replace_if(bytes, is_lost, ' ');
  const std::string valid = printable(bytes, Lines::several);
  std::string text;
  for (size_t at = 0; at < valid.size(); ++at) {
    const char letter = valid[at];
    // XML has no way to write U+FFFE or U+FFFF.
    const bool is_reserved =
        valid.compare(at, 3, "\uFFFE") == 0 || valid.compare(at, 3, "\uFFFF") == 0;
    if (special.find(letter) != std::string_view::npos) {
      text += fmt::format("&#{};", static_cast<int>(letter));
    } else {
      text += is_reserved ? ' ' : letter;
    }
    if (is_reserved) at += 2;
  }
  return text;
}

std::string xml(const std::string& text) { return as_text(text, "<>&\"\n"); }
std::string markdown(const std::string& text) { return as_text(text, "<>&|\\`*_[]~@#$:"); }

}  // namespace

bool Outcomes::are_kept() const { return std::ranges::all_of(models, &Outcome::is_kept); }

std::string Outcomes::tally() const {
  return fmt::format("{} of {} models pass", std::ranges::count_if(models, &Outcome::is_kept),
                     models.size());
}

void print_text(const Outcomes& outcomes) {
  for (const Outcome& model : outcomes.models) {
    Table rows;
    for (const auto& [subject, is_kept, detail] : model.findings) {
      std::string verdict = is_kept ? "ok" : "FAILED";
      std::string name(subject);
      for (const auto line : std::views::split(detail, '\n')) {
        rows.push_back(
            {std::exchange(verdict, ""), std::exchange(name, ""), {line.begin(), line.end()}});
      }
    }
    print_line("{}", model.name);
    print_table(rows);
    print_line("");
  }
  print_line("{}.", outcomes.tally());
}

void to_json(Json& json, const Outcomes& outcomes) {
  json = {{"ok", outcomes.are_kept()}, {"models", Json::array()}};
  for (const Outcome& model : outcomes.models) {
    Json entry = {{"name", model.name}, {"ok", model.is_kept()}, {"checks", Json::array()}};
    for (const auto& [subject, is_kept, detail] : model.findings) {
      entry["checks"].push_back({{"name", subject}, {"ok", is_kept}, {"detail", detail}});
    }
    if (model.verdict) entry["verification"] = *model.verdict;
    json["models"].push_back(entry);
  }
}

std::string junit_xml(const Outcomes& outcomes) {
  std::string text =
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"pith check\">\n";
  for (const Outcome& model : outcomes.models) {
    const std::string name = xml(model.name);
    text += fmt::format("  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\">\n", name,
                        model.findings.size(),
                        std::ranges::count(model.findings, false, &Finding::is_kept));
    for (const auto& [subject, is_kept, detail] : model.findings) {
      const std::string body = is_kept ? fmt::format("<system-out>{}</system-out>", xml(detail))
                                       : fmt::format("<failure message=\"{}\"/>", xml(detail));
      text += fmt::format("    <testcase classname=\"{}\" name=\"{}\">{}</testcase>\n", name,
                          subject, body);
    }
    text += "  </testsuite>\n";
  }
  return text + "</testsuites>\n";
}

std::string markdown_summary(const Outcomes& outcomes) {
  std::string text = fmt::format(
      "### Pith: {}\n\n| Model | Check | Result | Detail |\n|---|---|---|---|\n", outcomes.tally());
  for (const Outcome& model : outcomes.models) {
    std::string name = markdown(model.name);
    for (const auto& [subject, is_kept, detail] : model.findings) {
      text += fmt::format("| {} | `{}` | {} | {} |\n", std::exchange(name, ""), subject,
                          is_kept ? "ok" : "**failed**", markdown(detail));
    }
  }
  return text;
}

}  // namespace pith::check

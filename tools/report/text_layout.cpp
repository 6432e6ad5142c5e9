#include "tools/report/text_layout.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <ranges>

namespace pith::cli {

void print_lines(std::string_view text, std::FILE* stream) {
  fmt::print(stream, "{}", printable(text, Lines::several));
}

void print_table(Table table, std::string_view indent) {
  std::vector<size_t> widths;
  for (auto& row : table) {
    for (std::string& cell : row) cell = printable(cell);
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : table) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i) line += fmt::format("{:{}}  ", row[i], widths[i]);
    print_line("{}", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

void print_section(std::string_view title, const Table& table) {
  if (table.empty()) return;
  print_line("\n{}", title);
  print_table(table);
}

std::string bytes_text(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} bytes", bytes);
  constexpr std::array units = {"KiB", "MiB", "GiB", "TiB"};
  double amount = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < units.size(); ++unit) amount /= 1024;
  return fmt::format("{:.1f} {}", amount, units[unit]);
}

std::string labels_text(const Labels& labels) {
  constexpr size_t most = 10;
  if (labels.texts.empty()) return "no labels, since all strings count alike";
  std::vector<std::string> shown;
  for (const std::string& text : labels.texts | std::views::take(most)) {
    shown.push_back(labels.kind == Labels::Kind::integer_keys ? text : fmt::format("{:?}", text));
  }
  const size_t hidden = labels.texts.size() - shown.size();
  return fmt::format("{} {}{}", labels.kind == Labels::Kind::strings ? "indices of" : "columns for",
                     fmt::join(shown, ", "),
                     hidden > 0 ? fmt::format(" and {} more, which --json lists", hidden) : "");
}

std::string excerpt(const std::string& text) {
  size_t end = std::min(text.find('\n'), size_t{60});
  if (end >= text.size()) return text;
  while (end > 0 && (text[end] & 0xc0) == 0x80) --end;  // Inside a UTF-8 character.
  return text.substr(0, end) + "...";
}

}  // namespace pith::cli

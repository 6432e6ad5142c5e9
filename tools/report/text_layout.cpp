#include "tools/report/text_layout.h"

#include <algorithm>
#include <array>

namespace pith {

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

void print_markdown(const Table& table) {
  for (const auto& row : table) {
    std::string line = "|";
    std::string rule = "|";
    for (const std::string& cell : row) {
      line += ' ';
      for (const char letter : cell) line.append(letter == '|' ? "\\" : "").push_back(letter);
      line += " |";
      rule += "---|";
    }
    print_line("{}", line);
    if (&row == &table.front()) print_line("{}", rule);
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

std::string excerpt(const std::string& text) {
  size_t end = std::min(text.find('\n'), size_t{60});
  if (end >= text.size()) return text;
  while (end > 0 && (text[end] & 0xc0) == 0x80) --end;  // Splits no UTF-8 character.
  return text.substr(0, end) + "...";
}

}  // namespace pith

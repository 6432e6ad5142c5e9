// The lines, tables and amounts that reports for people are made of. All text goes out through
// these, which let no control character from a model reach the terminal.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "runtime_stub/base/printable.h"

namespace pith {

using Table = std::vector<std::vector<std::string>>;

/// Prints text that is laid out already, so its line feeds stay.
void print_lines(std::string_view text, std::FILE* stream = stdout);

template <class>
using AsText = std::string;

/// Only the format can break the line.
template <class... Arguments>
void print_line(fmt::format_string<AsText<Arguments>...> format, const Arguments&... arguments) {
  fmt::println(format, printable(fmt::to_string(arguments))...);
}

/// Makes each column as wide as its widest cell.
void print_table(Table table, std::string_view indent = "  ");
/// The first row is the heading.
void print_markdown(const Table& table);
/// Prints nothing for an empty table.
void print_section(std::string_view title, const Table& table);

/// Returns a text such as "1.5 MiB".
std::string bytes_text(uint64_t bytes);
/// Returns the start of a text's first line. Metadata may hold a whole vocabulary.
std::string excerpt(const std::string& text);

}  // namespace pith

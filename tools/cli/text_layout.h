// The tables and amounts that reports for people are made of.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace pith::cli {

using Table = std::vector<std::vector<std::string>>;

/// With each column as wide as its widest cell.
void print_table(const Table& table, std::string_view indent = "  ");
/// Prints nothing for an empty table.
void print_section(std::string_view title, const Table& table);

/// As "1.5 MiB".
std::string bytes_text(uint64_t bytes);
/// The start of a text's first line. Metadata may hold a whole vocabulary.
std::string excerpt(const std::string& text);

}  // namespace pith::cli

// Splits a line of flags as a shell would.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pith::cli {

/// Knows quotes of both kinds and backslashes, and expands nothing. Throws a usage error.
std::vector<std::string> shell_words(std::string_view line);

}  // namespace pith::cli

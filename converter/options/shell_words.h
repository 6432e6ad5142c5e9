// Splits a line of flags as a shell would, and quotes a word for one.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pith {

/// Knows quotes of both kinds and backslashes, and expands nothing. Throws a usage error.
std::vector<std::string> shell_words(std::string_view line);

/// Quotes a text, unless a shell would take it as it is.
std::string shell_word(const std::string& text);

}  // namespace pith

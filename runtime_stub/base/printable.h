// Makes text from a file safe to show: a model's names may hold any bytes, and a terminal obeys
// some.
#pragma once

#include <string>
#include <string_view>

namespace pith {

enum class Lines : bool { one, several };

/// Writes "\x1b" and the like for each byte of a control character, and for each that is not UTF-8.
/// With several lines, a line feed stays. The result is its own printable form.
std::string printable(std::string_view text, Lines lines = Lines::one);

}  // namespace pith

// Guesses from the names that exporters give to inputs, outputs and sizes.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace pith {

std::string lower_case(std::string_view text);

/// Whether any of these lower-case words is part of the name, in any case.
bool mentions(std::string_view name, std::initializer_list<std::string_view> words);

/// Whether a name fits a pattern, in which `*` stands for any text.
bool matches(std::string_view pattern, std::string_view name);

}  // namespace pith

// Answers a name that is not known with the one that was probably meant.
#pragma once

#include <string_view>
#include <vector>

namespace pith {

/// Throws a usage error that suggests one of `known`, or lists them. `kind` is a noun, as "flag".
[[noreturn]] void throw_unknown(std::string_view kind, std::string_view name,
                                const std::vector<std::string_view>& known);

/// Returns the position of `name` in `known`, or throws that error.
size_t choose(std::string_view kind, std::string_view name,
              const std::vector<std::string_view>& known);

}  // namespace pith

// The variables of the flags in flags.def. Nothing outside this folder reads them.
#pragma once

#include <gflags/gflags_declare.h>

#include <initializer_list>
#include <string_view>
#include <vector>

#include "converter/options/arguments.h"

#define PITH_FLAG(type, name, ...) DECLARE_##type(name);
#include "tools/cli/flags.def"
#undef PITH_FLAG

namespace pith::verify {
struct Options;
}

namespace pith::cli {

/// Finds these among the command's flags and the conversion's.
std::vector<Flag> flags_named(std::initializer_list<std::string_view> names);

/// Sets the variables of those that are given. Throws a usage error.
void store_flags(const Arguments& arguments);

/// Returns the flags that say how a converted file is verified.
std::vector<Flag> verification_flags();

/// Fills in all but the conversion's options and the overrides. Throws a usage error.
verify::Options verification_options(const Arguments& arguments);

}  // namespace pith::cli

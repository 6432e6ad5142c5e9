// The flags that say how a converted file is verified.
#pragma once

#include <vector>

#include "tools/cli/flags.h"
#include "tools/verify/verify.h"

namespace pith::cli {

std::vector<Flag> verification_flags();

/// Fills in all but the conversion's options and the overrides. Throws a usage error.
verify::Options verification_options(const Arguments& arguments);

}  // namespace pith::cli

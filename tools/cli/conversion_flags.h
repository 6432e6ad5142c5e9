// Turns the flags that `convert` and `inspect` share into the pipeline's options.
#pragma once

#include "converter/convert.h"
#include "tools/cli/invocation.h"

namespace pith::cli {

/// Throws a usage error.
ConvertOptions conversion_options(const Invocation& invocation);

}  // namespace pith::cli

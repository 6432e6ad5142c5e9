// The flags that decide what a model is converted to, and the pipeline's options for them.
#pragma once

#include "converter/convert.h"
#include "tools/cli/invocation.h"

namespace pith::cli {

std::vector<std::string_view> conversion_flags();

/// Throws a usage error.
ConvertOptions conversion_options(const Invocation& invocation);

}  // namespace pith::cli

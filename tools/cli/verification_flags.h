// The flags that say how a converted file is verified.
#pragma once

#include <span>
#include <string>

#include "tools/cli/invocation.h"
#include "tools/verify/verify.h"

namespace pith::cli {

std::vector<std::string_view> verification_flags();

/// All but the conversion's options and the overrides. Throws a usage error.
verify::Options verification_options(const Invocation& invocation);

/// Of conversion flags that come from elsewhere than the command line, and name files from
/// `folder`. Throws an `Error`.
ConvertOptions options_from_words(std::span<const std::string> words,
                                  const std::filesystem::path& folder);

}  // namespace pith::cli

// The page of `pith inspect --html`: the files of web/, around a model described as JSON.
#pragma once

#include <filesystem>
#include <string>

#include "tools/inspect/source_report.h"

namespace pith {

// Each returns the page's text, and throws an `Error`.

/// Open sizes are shown at the `shapes` and `dimensions` of `overrides`, or else at usual numbers.
std::string page_of_file(const std::filesystem::path& path, const ImportOptions& overrides,
                         size_t threads);

/// The model must convert, with these options.
std::string page_of_source(const SourceReport& report, const ConvertOptions& options,
                           size_t threads);

}  // namespace pith

// The page of `--html`: the files of web/, around a model described as JSON.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "tools/inspect/source_report.h"
#include "tools/report/accuracy.h"

namespace pith {

// Each returns the page's text, and throws an `Error`.

/// Open sizes are shown at the `shapes` and `dimensions` of `overrides`, or else at usual numbers.
std::string page_of_file(const std::filesystem::path& path, const ImportOptions& overrides,
                         size_t threads);

/// The model must convert, with these options.
std::string page_of_source(const SourceReport& report, const ConvertOptions& options,
                           size_t threads, const std::optional<Accuracy>& accuracy = {});

/// This is the page of `pith convert --html`. The options are those that the conversion ended with,
/// so they hold all that calibration chose. With `accuracy`, the page ranks the causes of the error
/// in a tab, and marks them on the graph; `PrecisionChoice::causes` gives those of the weights. The
/// graph is that of a .pith file, whatever format was written.
std::string page_of_conversion(const std::filesystem::path& source, const ConvertOptions& options,
                               size_t threads, const std::optional<Accuracy>& accuracy);

}  // namespace pith

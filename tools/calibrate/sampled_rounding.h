// Rounds the weights by what the samples multiply them with, once their precisions are settled.
//
// It comes after every search, because such a rounding flatters itself on its own samples. So
// a budget is kept with the nearest integers, and what the samples add is a margin for other
// inputs.
#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "converter/convert.h"
#include "tools/calibrate/fidelity.h"
#include "tools/report/report.h"

namespace pith::calibrate {

struct RoundingRequest {
  std::span<const std::filesystem::path> samples;
  /// On how many of them to measure the result.
  size_t most_measured = 0;
  /// Where the nearest integers keep it and the chosen ones do not, those are dropped.
  std::optional<double> min_cosine = {};
};

struct RoundingChoice {
  size_t samples = 0;
  /// How many tensors become integers, and for how many the samples chose those.
  size_t tensors = 0;
  size_t rounded = 0;
  /// That of the conversion as it now stands. It may be unmeasured.
  Loss loss = {};
};

/// Puts the roundings into the options. Throws an `Error`.
RoundingChoice round_by_samples(const std::filesystem::path& source, const Backend& backend,
                                ConvertOptions& options, const RoundingRequest& request,
                                const ShowProgress& show);

void print_text(const RoundingChoice& choice);
void to_json(Json& json, const RoundingChoice& choice);

}  // namespace pith::calibrate

// Calibration of half floats: chooses the layers to rescale, and those to keep in float32.
//
// Values near either end of the range are first scaled by powers of two, and a layer that still
// meets such values is kept wide. While the outputs are then too far off, bisection finds the
// layers that cost the most accuracy, and those are kept wide too.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "converter/convert.h"
#include "tools/report/report.h"

namespace pith::calibrate {

/// It leaves a margin within the budget of `verify`, for inputs that are not among the samples.
inline constexpr double usual_half_cosine = 0.9995;

struct HalfBudget {
  double min_cosine = usual_half_cosine;
  /// Otherwise a layer whose values are out of range is kept wide.
  bool may_rescale = true;
};

struct HalfChoice {
  struct Measured {
    LayerReport layer;
    /// The magnitudes of its result as the source computes it: the largest, and the root mean
    /// square.
    double largest = 0;
    double typical = 0;
    /// How far its result is from float32's on the worst sample, relative to its norm.
    double error = 0;
    /// Whether calibration has rescaled it or kept it wide.
    bool is_changed = false;
  };

  /// They are in the order in which they run.
  std::vector<Measured> layers;
  size_t samples = 0;
  /// The worst cosine of any output on any sample.
  double cosine = 1;
};

/// Adds its choice to `options.halves`, and keeps what is there. Returns nothing if the options
/// leave this model without half floats. Throws an `Error`.
std::optional<HalfChoice> calibrate_halves(const std::filesystem::path& source,
                                           ConvertOptions& options,
                                           std::span<const std::filesystem::path> samples,
                                           const HalfBudget& budget,
                                           const std::function<void(std::string)>& progress);

void print_text(const HalfChoice& choice);
void to_json(Json& json, const HalfChoice& choice);

}  // namespace pith::calibrate

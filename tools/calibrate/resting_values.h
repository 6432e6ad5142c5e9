// Puts the values at which channels rest onto the grid of their bytes.
//
// A channel that does not respond, as one for colour on a grey picture, has one value all over. Its
// rounding error is then the same everywhere, and no later layer averages it out. A factor that is
// a few percent smaller makes that value exact.
#pragma once

#include <span>
#include <vector>

#include "converter/integers/byte_forms.h"
#include "tools/calibrate/statistics.h"

namespace pith::calibrate {

struct RoundedRows {
  const RowExcerpt* rows;
  Grid parameters;
  /// These have the index of the factor, and the gain, for each channel.
  std::span<const size_t> channels;
  std::span<const float> gains;
};

/// Returns a further factor for each channel of a group, of at most 1.
std::vector<float> choose_nudges(std::span<const RoundedRows> tensors, size_t width);

}  // namespace pith::calibrate

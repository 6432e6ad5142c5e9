// Finds the few directions in which the channels of a tensor vary together.
#pragma once

#include <vector>

#include "tools/calibrate/statistics.h"

namespace pith::calibrate {

/// Returns its principal components one after another, as `Quantizer::directions` has them. There
/// are none if the channels vary independently.
std::vector<float> principal_directions(const RowExcerpt& rows);

}  // namespace pith::calibrate

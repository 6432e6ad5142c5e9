// How differently two waveforms sound. The ear hears neither phase nor a slight change of pace,
// while both ruin a comparison sample by sample.
#pragma once

#include <optional>

#include "optimizer/ir/constant.h"

namespace pith::verify {

/// Returns the norm of the difference of the magnitude spectrograms over that of the expected one,
/// along the last axis, with frames paired by dynamic time warping. Returns nothing if the shapes
/// differ otherwise than by a tenth of that axis, or if a sample is not finite.
std::optional<double> spectral_distance(const Constant& actual, const Constant& expected);

}  // namespace pith::verify

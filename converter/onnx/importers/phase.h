// Recognizes the phase of a spectrum, which exporters spell out because ONNX has no atan2.
//
// PyTorch writes a = atan(y / x) and where(x < 0, where(y > 0, a + pi, a - pi), a). That is atan2
// except on the axes: it gives -pi for y = 0, and NaN for 0 / 0. In a spectrum such zeros are
// common, and other runtimes miss them only by rounding noise. So there the formula is taken for
// the atan2 that it was. This is part of import, so that it holds whichever rules are on.
#pragma once

#include <optional>

#include "optimizer/ir/formula.h"

namespace pith {

/// Returns atan2(y, x) if where(left, turned, angle) is that formula, and both x and y come from a
/// Fourier transform. The transform's own zeros are positive, until the model negates them. A
/// frequency of a dft that holds nothing but noise has the phase 0, so that no processor gives
/// another.
std::optional<Formula> phase_of_spectrum(const Formula& left, const Formula& turned,
                                         const Formula& angle);

}  // namespace pith

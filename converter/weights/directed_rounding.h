// Rounds some weights the other way, so that their errors cancel where inputs vary together.
#pragma once

#include <span>

#include "converter/weights/range_search.h"

namespace pith {

/// Changes a few of a row's integers. The row is `channels` wide, once for each tap of its window,
/// and has one set of parameters. See `Quantizer::directions`.
void cancel_along(std::span<const float> directions, size_t channels,
                  std::span<const float> weights, QuantizationParameters parameters,
                  const Levels& levels, std::span<float> integers);

}  // namespace pith

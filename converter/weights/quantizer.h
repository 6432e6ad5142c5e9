// Gives one float32 matrix a narrower precision.
//
// The result is again a float32 constant, of the values that the device will compute with. It
// copies no weights: a writer finds the integers behind it, or that its values are all halves.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "converter/weights/ranges.h"

namespace pith {

/// The elements must be float32. The result is infinite or NaN if any of them is.
float largest_magnitude(const Constant& matrix);

struct Quantizer {
  struct Result {
    Constant values;
    /// It is wider than was asked for if the tensor cannot have that, and then `note` says why.
    Precision precision;
    std::string note = {};
  };

  /// The matrix must not be empty. Its first axis has the output channels.
  Result operator()(const Constant& matrix) const;
  /// Returns ranges that are still to be searched, or nothing if the matrix would get no integers.
  std::optional<Ranges> ranges_for(const Constant& matrix) const;

  Precision precision;
  /// Whether to make signed integers with a scale alone, for formats that have no offsets.
  bool symmetric = false;
  /// Whether the inner axes are a convolution's window, whose taps see similar inputs. Their errors
  /// are then made to cancel.
  bool has_window = false;
  /// It is empty, or bounds each row's scale from below.
  std::vector<float> least_scales = {};
  /// The principal components of the input's channels, one after another, in units of a channel's
  /// own variation. The errors of a row with one scale are made to cancel along them.
  std::vector<float> directions = {};
};

}  // namespace pith

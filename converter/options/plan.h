// The text file that replays what calibration chose, and that users may edit.
#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>

#include "converter/halves/halves.h"
#include "converter/integers/integers.h"

namespace pith {

/// A line has a weight tensor's name or pattern and a precision, or else `node`, a layer's name,
/// int8, f16 or f32, and perhaps a scale such as 2^-3. A calibrated plan also has a line that
/// starts with `calibrated`, and lines with a tensor's `range`, `scales`, `directions` or `means`.
/// `#` starts a comment.
struct Plan {
  /// Throws an `Error` that names the line.
  static Plan read(const std::filesystem::path& path);

  /// Also lists the layers that are narrow, and the products in 8 bits, for users to edit.
  std::string text(std::span<const LayerReport> layers,
                   std::span<const ProductReport> products) const;

  std::map<std::string, Precision> weights;
  HalfOptions halves;
  IntegerOptions integers;
  /// The `--weights` that a calibrated plan was made with.
  Precision precision;
};

}  // namespace pith

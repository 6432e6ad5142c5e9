// The text file that replays what calibration chose, and that users may edit.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "converter/halves/halves.h"
#include "converter/integers/integers.h"

namespace pith {

/// A line has a weight tensor's name or pattern and a precision, or else `node`, a layer's name,
/// int8, f16 or f32, and perhaps a scale such as 2^-3. A calibrated plan also has a line that
/// starts with `calibrated`, and lines with a tensor's `range`, `scales`, `directions` or `means`.
/// Any other plan from samples may have a line of `flags`. A line with `roundings` names a file
/// beside the plan. `#` starts a comment.
struct Plan {
  /// Throws an `Error` that names the line.
  static Plan read(const std::filesystem::path& path);

  /// Also lists the layers that are narrow, and the products in 8 bits, for users to edit.
  std::string text(std::span<const LayerReport> layers,
                   std::span<const ProductReport> products) const;

  std::map<std::string, Precision> weights;
  HalfOptions halves;
  IntegerOptions integers;
  /// The `--weights` that samples were used with, and whether `--activations` had integers.
  Precision precision;
  bool integer_activations = false;

  /// The file that holds the integers which samples chose.
  struct RoundingsFile {
    /// It is relative to the plan's folder.
    std::string name;
    /// These are of its own bytes, and of those of the model.
    uint64_t checksum;
    uint64_t source_checksum;
  };
  std::optional<RoundingsFile> roundings = {};
};

}  // namespace pith

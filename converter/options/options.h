// All that decides what a model is converted to, and the flags that spell it.
#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "converter/halves/options.h"
#include "converter/integers/options.h"
#include "converter/onnx/import.h"
#include "converter/options/arguments.h"
#include "converter/state/states.h"
#include "converter/steps/options.h"
#include "converter/weights/options.h"
#include "optimizer/optimize.h"

namespace pith {

/// The names of the modes, indexed by `Math`.
inline constexpr std::array<std::string_view, 3> math_names = {"exact", "safe", "fast"};

struct ConvertOptions {
  ImportOptions import;
  /// Its `after_stage` is shown all of `conversion_stages`.
  OptimizeOptions optimize;
  WeightOptions weights;
  HalfOptions halves;
  IntegerOptions integers;
  /// The inputs that the file takes as NHWC instead of NCHW.
  std::set<std::string> channels_last;
  /// The type of the quantized inputs and outputs, unless they keep the source's.
  std::optional<ElementType> ports;
  StateOptions states;
  StepOptions steps;
  /// The type that the states which are KV caches are kept in, unless they keep the source's.
  std::optional<ElementType> cache;
  /// Whether those keep the entries that have left a sliding window.
  bool whole_cache = false;
  /// A callback that is told how many bytes of the weights are written, and of how many.
  std::function<void(uint64_t done, uint64_t total)> while_writing;
};

std::vector<Flag> conversion_flags();

/// Reads the conversion flags among some arguments, whose paths start from `folder`. Throws an
/// `Error`.
ConvertOptions parse_options(const Arguments& arguments, const std::filesystem::path& folder = {});
/// Reads words that hold nothing but conversion flags.
ConvertOptions parse_options(std::span<const std::string> words,
                             const std::filesystem::path& folder);

/// Returns the flags that ask for these options, quoted for a shell, as a file records them.
/// Options that give one result, such as lists in another order, give one text.
std::string canonical_text(const ConvertOptions& options);

}  // namespace pith

#include "tools/cli/verification_flags.h"

#include <gflags/gflags.h>

#include <cmath>

#include "optimizer/errors/suggestions.h"
#include "tools/cli/conversion_flags.h"
#include "tools/cli/flags.h"

DECLARE_string(plan);
DEFINE_uint64(seed, 0, "N: Chooses the generated inputs' values.");
DEFINE_double(tolerance, 0,
              "X: The largest error, of an output's largest magnitude. Default: 0.001.");
DEFINE_double(min_cosine, 0,
              "X: The least cosine of an output. Default for rounded weights: 0.99.");
DEFINE_string(reference, "", "onnxruntime|unoptimized: Insists on this reference.");
DEFINE_string(save_case, "", "DIR: Where a mismatch's small case goes. Default: a temporary one.");

namespace pith::cli {

std::vector<std::string_view> verification_flags() {
  return {"inputs", "seed", "tolerance", "min-cosine", "reference", "save-case"};
}

verify::Options verification_options(const Invocation& invocation) {
  verify::Options options = {
      .inputs = FLAGS_inputs, .seed = FLAGS_seed, .case_folder = FLAGS_save_case};
  if (!std::isfinite(FLAGS_tolerance) || FLAGS_tolerance < 0) {
    throw Error(ErrorKind::usage, "--tolerance must be a number from 0 up");
  }
  if (!(std::abs(FLAGS_min_cosine) <= 1)) {
    throw Error(ErrorKind::usage, "--min-cosine must be from -1 to 1");
  }
  if (invocation.has("tolerance")) options.tolerance = FLAGS_tolerance;
  if (invocation.has("min-cosine")) options.min_cosine = FLAGS_min_cosine;
  if (invocation.has("reference")) {
    options.reference = choose("reference", FLAGS_reference, {"onnxruntime", "unoptimized"}) == 0
                            ? verify::ReferenceKind::onnx_runtime
                            : verify::ReferenceKind::unoptimized;
  }
  return options;
}

ConvertOptions options_from_words(std::span<const std::string> words,
                                  const std::filesystem::path& folder) {
  const gflags::FlagSaver restores;
  const Invocation invocation({.name = "convert", .flags = conversion_flags()},
                              std::vector<std::string_view>(words.begin(), words.end()));
  if (!FLAGS_plan.empty()) FLAGS_plan = (folder / FLAGS_plan).string();
  ConvertOptions options = conversion_options(invocation);
  for (std::filesystem::path& path : options.import.prepended) path = folder / path;
  for (std::filesystem::path& path : options.import.appended) path = folder / path;
  return options;
}

}  // namespace pith::cli

#include "tools/cli/verification_flags.h"

#include <cmath>

#include "optimizer/errors/suggestions.h"

namespace pith::cli {

std::vector<Flag> verification_flags() {
  return flags_named({"inputs", "seed", "tolerance", "min-cosine", "reference", "save-case"});
}

verify::Options verification_options(const Arguments& arguments) {
  verify::Options options = {
      .inputs = FLAGS_inputs, .seed = FLAGS_seed, .case_folder = FLAGS_save_case};
  if (!std::isfinite(FLAGS_tolerance) || FLAGS_tolerance < 0) {
    throw Error(ErrorKind::usage, "--tolerance must be a number from 0 up");
  }
  if (!(std::abs(FLAGS_min_cosine) <= 1)) {
    throw Error(ErrorKind::usage, "--min-cosine must be from -1 to 1");
  }
  if (arguments.has("tolerance")) options.tolerance = FLAGS_tolerance;
  if (arguments.has("min-cosine")) options.min_cosine = FLAGS_min_cosine;
  if (arguments.has("reference")) {
    options.reference = choose("reference", FLAGS_reference, {"onnxruntime", "unoptimized"}) == 0
                            ? verify::ReferenceKind::onnx_runtime
                            : verify::ReferenceKind::unoptimized;
  }
  return options;
}

}  // namespace pith::cli

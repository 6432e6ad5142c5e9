// The part of `pith convert` that depends on --samples.
#pragma once

#include <optional>

#include "converter/options/arguments.h"
#include "tools/calibrate/half_floats.h"
#include "tools/calibrate/integer_activations.h"
#include "tools/calibrate/mixed_precision.h"
#include "tools/calibrate/sampled_rounding.h"
#include "tools/verify/verify.h"

namespace pith::cli {

/// What each kind of calibration has found, if it was asked for.
struct Calibration {
  /// Returns nothing unless some calibration has traced the error to its causes.
  std::optional<Accuracy> accuracy() const;

  std::optional<calibrate::HalfChoice> halves;
  std::optional<calibrate::PrecisionChoice> precisions;
  std::optional<calibrate::ActivationChoice> activations;
  std::optional<calibrate::RoundingChoice> rounding;
};

/// Puts all that depends on the samples into `checks.conversion`. Throws an `Error`.
Calibration calibrate_as_asked(const Arguments& arguments, verify::Options& checks);

/// Writes the file of --save-plan, and that of any roundings.
void save_plan(const ConvertReport& conversion, const ConvertOptions& options);

void print_text(const Calibration& calibration);
/// Adds its fields to those of a report.
void add_to_json(Json& json, const Calibration& calibration);

}  // namespace pith::cli

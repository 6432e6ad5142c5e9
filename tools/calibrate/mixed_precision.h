// Mixed precision: chooses each weight tensor's precision by calibration on sample inputs.
//
// A bounded number of trials finds each tensor's part of the outputs' error. Those parts roughly
// add up, so the widenings can be ordered by the error that each removes for its bytes. The budget
// then decides how many of them to take, by real conversions and runs.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "converter/convert.h"
#include "tools/report/accuracy.h"
#include "tools/report/report.h"

namespace pith::calibrate {

struct PrecisionBudget {
  /// The calibration data. Each path is as `DataSets` takes it.
  std::vector<std::filesystem::path> samples;
  std::optional<uint64_t> most_bytes;
  std::optional<double> min_cosine;
};

struct PrecisionChoice {
  struct Tensor {
    std::string name;
    Precision precision;
    /// Its part of all the error that is left, and of that with every tensor at its narrowest.
    double error_share = 0;
    double sensitivity = 0;
    /// The origin of the first node that reads it.
    std::string reader;
  };

  std::map<std::string, Precision> precisions() const;
  /// Returns the tensors as the page takes them.
  std::vector<ErrorCause> causes() const;

  /// Those that cost the most accuracy come first.
  std::vector<Tensor> tensors;
  /// The worst cosine of any output on any sample, for the caller to fill in once all is rounded.
  double cosine = 1;
};

/// Turns the automatic weights of `options` into a precision for each tensor. With both budgets it
/// takes the smallest file that keeps the cosine. Tensors that `options` names keep their
/// precisions. Throws an `Error`, of the kind `failed` if no choice keeps to the budget.
PrecisionChoice choose_precisions(const std::filesystem::path& source, ConvertOptions& options,
                                  const PrecisionBudget& budget,
                                  const std::function<void(std::string)>& progress);

void print_text(const PrecisionChoice& choice);
void to_json(Json& json, const PrecisionChoice& choice);

}  // namespace pith::calibrate

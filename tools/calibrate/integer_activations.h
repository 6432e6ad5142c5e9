// Calibration of 8-bit activations: measures the tensors, and finds what each product costs.
//
// For `--activations auto`, products then leave 8 bits in the order of the error that each makes
// for the time that it saves. Real runs decide how many must.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "converter/convert.h"
#include "tools/calibrate/countdown.h"
#include "tools/report/accuracy.h"
#include "tools/report/report.h"

namespace pith::calibrate {

struct ActivationBudget {
  std::vector<std::filesystem::path> samples;
  std::optional<double> min_cosine;
  /// Whether products may leave 8 bits to keep the cosine.
  bool may_widen = false;
};

struct ActivationChoice {
  struct Product {
    std::string name;
    std::string origin;
    std::string_view operator_name;
    /// It is int8, f16 or f32.
    std::string_view type;
    bool is_dynamic = false;
    /// Its part of the error that 8 bits leave, and of that with all products in 8 bits. The nodes
    /// up to the next product count with it.
    double error_share = 0;
    double sensitivity = 0;
  };

  /// Returns the products as the page takes them.
  std::vector<ErrorCause> causes() const;

  /// They are in the order in which they run.
  std::vector<Product> products;
  size_t samples = 0;
  /// The worst cosine of any output on the samples that were tried, unless all outputs are random.
  std::optional<double> cosine;
  size_t samples_tried = 0;
};

/// Puts its measurements and choices into the options, which must ask for 8-bit or mixed
/// activations. Throws an `Error`, of the kind `failed` if the cosine cannot be kept. Returns
/// nothing, and changes nothing, if the only integer products are blockwise, since those need no
/// ranges.
std::optional<ActivationChoice> calibrate_activations(const std::filesystem::path& source,
                                                      const Backend& backend,
                                                      ConvertOptions& options,
                                                      const ActivationBudget& budget,
                                                      const ShowProgress& show);

void print_text(const ActivationChoice& choice);
void to_json(Json& json, const ActivationChoice& choice);

}  // namespace pith::calibrate

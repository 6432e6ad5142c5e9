// A model that is optimized for some back end, with its samples. Trials of it run in Pith's
// runtime, which computes what any back end's integer graph does.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>

#include "converter/convert.h"
#include "converter/weights/compress.h"
#include "tools/calibrate/fidelity.h"

namespace pith::calibrate {

class IntegerTrials {
 public:
  /// The options must outlive it. Without `keeps_cosine`, excerpts stand for huge outputs.
  IntegerTrials(const std::filesystem::path& source, const Backend& backend,
                const ConvertOptions& options, std::span<const std::filesystem::path> samples,
                bool keeps_cosine);

  const Module& module() const { return *model_.module; }
  const ConvertOptions& options() const { return conversion_.options; }
  const WeightOptions& rounding() const { return conversion_.rounding; }
  IntegerScope scope() const { return integer_scope(conversion_); }
  bool has_halves() const { return !conversion_.half_scope.empty(); }
  size_t sample_count() const { return samples_.size(); }
  Fidelity& fidelity();

  /// Runs a copy of the module, which holds these probes, on every sample, and passes each
  /// to `after` once it has run.
  void observe(Module& watched, Probes& probes, Countdown& countdown,
               const std::function<void(const verify::DataSet&)>& after = {}) const;

  struct Choice {
    std::vector<ProductReport> products;
    std::vector<LayerReport> layers;
  };

  /// These two take options that differ from its own only in their precisions and measurements.
  Choice choose(const ConvertOptions& chosen) const;
  std::unique_ptr<verify::Runner> convert(const ConvertOptions& chosen) const;

  /// A copy in which all is narrowed but the weights, and what is to become of those.
  struct Unrounded {
    std::unique_ptr<Module> module;
    std::vector<WeightTask> tasks;
  };
  Unrounded before_weights() const;

 private:
  Conversion conversion_of(Module& copy, const ConvertOptions& chosen) const;

  verify::SourceModel model_;
  /// This one keeps the inputs as the samples have them, whatever the back end makes of them.
  verify::SourceModel declared_;
  verify::DataSets samples_;
  Conversion conversion_;
  TrialSettings settings_;
  std::optional<Fidelity> fidelity_;
};

}  // namespace pith::calibrate

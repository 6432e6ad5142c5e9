#include "tools/calibrate/precision_trials.h"

#include <algorithm>

#include "converter/pith/backend.h"
#include "converter/pith/writer.h"

namespace pith::calibrate {

PrecisionTrials::PrecisionTrials(const std::filesystem::path& source, const ConvertOptions& options,
                                 std::span<const std::filesystem::path> samples, bool keeps_cosine)
    : options_(options),
      model_(source, options),
      samples_(samples, model_),
      settings_{verify::output_facts(*model_.module), !keeps_cosine},
      imported_(model_.module->clone()) {
  Module& module = *model_.module;
  Conversion conversion = {module, options, model_.report};
  optimize_for(conversion, pith_backend);
  fidelity_.emplace(samples_, settings_.facts,
                    std::make_unique<TrialRunner>(lowered(*module.clone()), settings_));
  narrow_activations(conversion);
  tensors_ = find_weights(module);
}

double PrecisionTrials::work_on(size_t sample) const {
  int64_t tokens = 1;
  for (const auto& [name, value] : samples_.read(sample).inputs) {
    for (const Constant& tensor : value.tensors) {
      if (is_integer(tensor.element()) && !is_byte(tensor.element()))
        tokens = std::max(tokens, tensor.count());
    }
  }
  double weights = 0;
  for (const WeightTensor& tensor : tensors_) weights += static_cast<double>(tensor.values.count());
  return weights * static_cast<double>(tokens);
}

std::unique_ptr<verify::Runner> PrecisionTrials::load(const Rounded& rounded) const {
  std::unique_ptr<Module> module = model_.module->clone();
  const std::vector<WeightTensor> tensors = find_weights(*module);
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (rounded[i] != nullptr) tensors[i].replace_with(*rounded[i]);
  }
  walk(module->body(), [&](Node& node) {
    if (options_.weights.integer_activations && suits_blockwise_kernels(node)) make_dynamic(node);
  });
  ImportReport source;
  Conversion conversion = {*module, options_, source};
  pith_backend.lower(conversion);
  return std::make_unique<TrialRunner>(*module, settings_);
}

uint64_t PrecisionTrials::file_bytes(std::map<std::string, Precision> precisions) const {
  ConvertOptions options = options_;
  options.weights.automatic = false;
  options.weights.named = std::move(precisions);
  // Only calibration can tell what becomes of other products.
  options.weights.integer_activations &=
      std::ranges::any_of(tensors_, [&](const WeightTensor& each) {
        return each.is_blockwise_at(options.weights.named.at(each.name));
      });
  const std::unique_ptr<Module> module = imported_->clone();
  ImportReport report = model_.report;
  Conversion conversion = {*module, options, report};
  compile(conversion, pith_backend);
  return size_of_pith(*module, {canonical_text(options), report.labels});
}

}  // namespace pith::calibrate

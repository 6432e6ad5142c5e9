#include "tools/calibrate/precision_trials.h"

#include "converter/pith/backend.h"
#include "converter/pith/writer.h"

namespace pith::calibrate {

PrecisionTrials::PrecisionTrials(const std::filesystem::path& source, const ConvertOptions& options,
                                 std::span<const std::filesystem::path> samples, bool keeps_cosine)
    : options_(options),
      model_(source, options),
      samples_(samples, model_),
      settings_{verify::output_facts(*model_.module), !keeps_cosine} {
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

std::unique_ptr<Module> PrecisionTrials::lowered_with(const Rounded& rounded) const {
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
  return module;
}

std::unique_ptr<verify::Runner> PrecisionTrials::load(const Rounded& rounded) const {
  return std::make_unique<TrialRunner>(*lowered_with(rounded), settings_);
}

uint64_t PrecisionTrials::file_bytes(const Rounded& rounded, const ConvertOptions& recorded) const {
  uint64_t bytes = 0;
  write_pith(*lowered_with(rounded), {canonical_text(recorded), model_.report.labels},
             [&](std::span<const std::byte> piece) { bytes += piece.size(); });
  return bytes;
}

}  // namespace pith::calibrate

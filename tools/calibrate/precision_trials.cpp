#include "tools/calibrate/precision_trials.h"

#include "converter/pith/backend.h"
#include "converter/pith/writer.h"

namespace pith::calibrate {

PrecisionTrials::PrecisionTrials(const std::filesystem::path& source, const ConvertOptions& options,
                                 std::span<const std::filesystem::path> samples)
    : model_(source, options), samples_(samples, model_) {
  Module& module = *model_.module;
  auto facts = verify::output_facts(module);
  Conversion conversion = {module, options, model_.report};
  optimize_for(conversion, pith_backend);
  fidelity_.emplace(samples_, std::move(facts), load_trial(*module.clone()));
  narrow_activations(conversion);
  pith_backend.lower(conversion);
  tensors_ = find_weights(module);
}

std::unique_ptr<Module> PrecisionTrials::rounded(const Roundings& roundings) const {
  std::unique_ptr<Module> module = model_.module->clone();
  const std::vector<WeightTensor> tensors = find_weights(*module);
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (roundings[i] != nullptr) tensors[i].replace_with(*roundings[i]);
  }
  return module;
}

std::unique_ptr<verify::Runner> PrecisionTrials::load(const Roundings& roundings) const {
  return std::make_unique<verify::PithRunner>(*rounded(roundings));
}

uint64_t PrecisionTrials::file_bytes(const Roundings& roundings,
                                     const ConvertOptions& recorded) const {
  uint64_t bytes = 0;
  write_pith(*rounded(roundings), {canonical_text(recorded), model_.report.labels},
             [&](std::span<const std::byte> piece) { bytes += piece.size(); });
  return bytes;
}

}  // namespace pith::calibrate

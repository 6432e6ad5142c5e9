#include "tools/calibrate/integer_trials.h"

namespace pith::calibrate {

using namespace verify;

IntegerTrials::IntegerTrials(const std::filesystem::path& source, const Backend& backend,
                             const ConvertOptions& options,
                             std::span<const std::filesystem::path> samples, bool keeps_cosine)
    : model_(source, options),
      declared_(source, options),
      samples_(samples, declared_),
      conversion_{*model_.module, options, model_.report},
      settings_{output_facts(*declared_.module), !keeps_cosine, options.channels_last} {
  optimize_for(conversion_, backend);
  throw_if_problems(model_.report);
}

Fidelity& IntegerTrials::fidelity() {
  if (fidelity_) return *fidelity_;
  return fidelity_.emplace(samples_, settings_.facts,
                           std::make_unique<TrialRunner>(lowered(*module().clone()), settings_));
}

void IntegerTrials::observe(Module& watched, Probes& probes, Countdown& countdown,
                            const std::function<void(const DataSet&)>& after) const {
  TrialRunner runner(lowered(watched), settings_, &probes);
  for (size_t sample = 0; sample < samples_.size(); ++sample) {
    countdown.next();
    const DataSet set = samples_.read(sample);
    run_sample(runner, set);
    if (after) after(set);
  }
}

Conversion IntegerTrials::conversion_of(Module& copy, const ConvertOptions& chosen) const {
  Conversion trial = {copy, chosen, conversion_.source};
  trial.rounding.symmetric = conversion_.rounding.symmetric;
  trial.wants_whole_integers = conversion_.wants_whole_integers;
  if (chosen.halves.use != HalfOptions::Use::never) trial.half_scope = conversion_.half_scope;
  return trial;
}

IntegerTrials::Choice IntegerTrials::choose(const ConvertOptions& chosen) const {
  const std::unique_ptr<Module> copy = module().clone();
  Conversion trial = conversion_of(*copy, chosen);
  choose_calibrated(trial);
  return {std::move(trial.products), std::move(trial.layers)};
}

std::unique_ptr<Runner> IntegerTrials::convert(const ConvertOptions& chosen) const {
  const std::unique_ptr<Module> copy = module().clone();
  Conversion trial = conversion_of(*copy, chosen);
  round_numbers(trial);
  return std::make_unique<TrialRunner>(lowered(*copy), settings_);
}

IntegerTrials::Unrounded IntegerTrials::before_weights() const {
  std::unique_ptr<Module> copy = module().clone();
  Conversion trial = conversion_of(*copy, options());
  std::vector<WeightTask> tasks = narrow_all_but_weights(trial);
  return {std::move(copy), std::move(tasks)};
}

}  // namespace pith::calibrate

#include "tools/calibrate/integer_trials.h"

#include "optimizer/ir/queries.h"

namespace pith::calibrate {

using namespace verify;

namespace {

/// It takes the inputs that `--channels-last` names as the source has them.
class SourceLayout final : public Runner {
 public:
  SourceLayout(Module& optimized, std::set<std::string> channels_last)
      : inner(load_trial(optimized)), channels_last_(std::move(channels_last)) {}

  NamedValues run(const NamedValues& feed) override {
    NamedValues moved = feed;
    for (auto& [name, value] : moved) {
      if (!channels_last_.contains(name)) continue;
      const int64_t rank = std::ssize(value.tensors.front().shape());
      value.tensors = {value.tensors.front().transposed(moving_axis(rank, 1, rank - 1))};
    }
    return inner->run(moved);
  }

  std::unique_ptr<PithRunner> inner;

 private:
  std::set<std::string> channels_last_;
};

}  // namespace

IntegerTrials::IntegerTrials(const std::filesystem::path& source, const Backend& backend,
                             const ConvertOptions& options,
                             std::span<const std::filesystem::path> samples)
    : model_(source, options),
      declared_(source, options),
      samples_(samples, declared_),
      conversion_{*model_.module, options, model_.report} {
  optimize_for(conversion_, backend);
  throw_if_problems(model_.report);
  fidelity_.emplace(samples_, output_facts(*declared_.module),
                    std::make_unique<SourceLayout>(*module().clone(), options.channels_last));
}

void IntegerTrials::observe(Module& watched, Probes& probes, Countdown& countdown,
                            const std::function<void(const DataSet&)>& after) const {
  SourceLayout runner(watched, options().channels_last);
  probes.bind(runner.inner->session());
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
  if (chosen.halves.use == HalfOptions::Use::everywhere) trial.half_scope = conversion_.half_scope;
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
  return std::make_unique<SourceLayout>(*copy, chosen.channels_last);
}

}  // namespace pith::calibrate

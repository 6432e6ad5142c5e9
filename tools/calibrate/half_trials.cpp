#include "tools/calibrate/half_trials.h"

#include <algorithm>

#include "converter/halves/narrow.h"
#include "converter/pith/backend.h"
#include "converter/weights/compress.h"
#include "tools/calibrate/probes.h"

namespace pith::calibrate {

using namespace verify;

namespace {

/// Near ties flip a few labels and rows at any precision.
constexpr double most_flipped = 0.02;
/// This is the excess of an answer that is no use at all.
constexpr double ruinous = 1e4;

void narrow(HalfTrials::Draft& draft, const Gathers& embeddings) {
  narrow_layers(*draft.module, draft.layers);
  compress_weights(*draft.module, {}, embeddings);
}

}  // namespace

HalfTrials::HalfTrials(SourceModel model, const ConvertOptions& options,
                       std::span<const std::filesystem::path> samples, double min_cosine)
    : model_(std::move(model)),
      samples_(samples, model_),
      weights_(options.weights),
      min_cosine_(min_cosine) {
  std::map<std::string, OutputFacts> facts = output_facts(*model_.module);
  Conversion conversion = {*model_.module, options, model_.report};
  optimize_for(conversion, pith_backend);
  scope_ = std::move(conversion.half_scope);
  fidelity_.emplace(samples_, std::move(facts), load_trial(*model_.module->clone()));
}

HalfTrials::Draft HalfTrials::draft(const HalfOptions& options) const {
  Draft draft = {model_.module->clone()};
  draft.layers = choose_layers(*draft.module, scope_, options, weights_);
  return draft;
}

std::vector<HalfTrials::LayerRanges> HalfTrials::ranges(const HalfOptions& options,
                                                        const ShowProgress& show) const {
  const Draft wide = draft(options);
  Probes probes;
  std::unordered_map<const Value*, Magnitudes> seen;
  const auto watch = [&](Value& value) {
    const auto [entry, is_new] = seen.try_emplace(&value);
    if (is_new) probes.watch(value, std::bind_front(&Magnitudes::add, &entry->second));
    return &entry->second;
  };
  std::vector<const Magnitudes*> results;
  std::vector<std::map<size_t, const Magnitudes*>> operands(wide.layers.size());
  for (const Layer& layer : wide.layers) {
    for (const size_t operand : half_operands(*layer.node)) {
      Value& value = layer.node->input(operand);
      if (value.constant() == nullptr) operands[results.size()][operand] = watch(value);
    }
    results.push_back(watch(layer.node->output()));
  }
  const std::unique_ptr<PithRunner> runner = load_trial(*wide.module);
  probes.bind(runner->session());
  Countdown countdown(show, "measuring sample", samples_.size());
  for (size_t sample = 0; sample < samples_.size(); ++sample) {
    countdown.next();
    run_sample(*runner, samples_.read(sample));
  }

  std::vector<LayerRanges> ranges;
  for (size_t layer = 0; layer < results.size(); ++layer) {
    LayerRanges& each = ranges.emplace_back(*results[layer]);
    for (const auto [operand, magnitudes] : operands[layer]) {
      each.operands.resize(operand + 1);
      each.operands[operand] = *magnitudes;
    }
  }
  return ranges;
}

std::vector<double> HalfTrials::errors(const HalfOptions& options, size_t sample) const {
  const auto excerpts_of = [&](const Draft& watched) {
    Probes probes;
    std::vector<Excerpt> excerpts(watched.layers.size());
    for (size_t i = 0; i < excerpts.size(); ++i) {
      probes.watch(watched.layers[i].node->output(), std::bind_front(&Excerpt::add, &excerpts[i]));
    }
    const std::unique_ptr<PithRunner> runner = load_trial(*watched.module);
    probes.bind(runner->session());
    run_sample(*runner, samples_.read(sample));
    return excerpts;
  };
  Draft narrowed = draft(options);
  narrow(narrowed, find_embeddings(*narrowed.module, narrowed.layers));
  const std::vector<Excerpt> actual = excerpts_of(narrowed);
  std::vector<double> errors(actual.size());
  std::ranges::transform(actual, excerpts_of(draft(options)), errors.begin(), &Excerpt::error_from);
  return errors;
}

HalfTrials::Score HalfTrials::score_of(Runner& runner, size_t sample) {
  const Loss loss = fidelity_->loss(runner, sample);
  if (loss.cosine == 0 && loss.alike == 0) return {0, ruinous, sample};
  return {loss.scaled_cosine,
          std::max((1 - loss.scaled_cosine) / std::max(1 - min_cosine_, 1e-12),
                   (1 - loss.alike) / most_flipped),
          sample};
}

HalfTrials::Score HalfTrials::score(const HalfOptions& options, const ShowProgress& show) {
  Draft narrowed = draft(options);
  narrow(narrowed, find_embeddings(*narrowed.module, narrowed.layers));
  const std::unique_ptr<PithRunner> runner = load_trial(*narrowed.module);
  Countdown countdown(show, "trying the half floats on sample", samples_.size());
  Score worst;
  for (size_t sample = 0; sample < samples_.size(); ++sample) {
    countdown.next();
    const Score each = score_of(*runner, sample);
    const double cosine = std::min(worst.cosine, each.cosine);
    if (each.excess > worst.excess) worst = each;
    worst.cosine = cosine;
  }
  return worst;
}

HalfTrials::Score HalfTrials::score_alone(const HalfOptions& options,
                                          std::span<const size_t> layers, size_t sample) {
  Draft narrowed = draft(options);
  for (Layer& layer : narrowed.layers) layer.why_wide = "it is not on trial";
  for (const size_t layer : layers) narrowed.layers[layer].why_wide = {};
  narrow(narrowed, {});
  return score_of(*load_trial(*narrowed.module), sample);
}

}  // namespace pith::calibrate

#include "tools/calibrate/sampled_rounding.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <nlohmann/json.hpp>

#include "converter/weights/roundings.h"
#include "tools/calibrate/integer_trials.h"
#include "tools/calibrate/layer_inputs.h"
#include "tools/report/text_layout.h"

namespace pith::calibrate {
namespace {

/// The tasks whose tensors meet the same rows, as a layer's queries, keys and values do.
using Family = std::vector<size_t>;
/// The families that are watched in one pass over the samples.
using Pass = std::vector<Family>;

bool is_integer(const WeightTask& task) { return task.quantizer.precision.is_integer(); }

/// A pass holds sums of at most a quarter of the weights' bytes, unless that is little.
std::vector<Pass> plan_passes(std::span<const WeightTask> tasks) {
  constexpr uint64_t least_room = uint64_t{256} << 20;
  std::vector<Family> families;
  std::map<LayerInputs::Identity, size_t> places;
  uint64_t weight_bytes = 0;
  for (size_t i = 0; i < tasks.size(); ++i) {
    weight_bytes += tasks[i].tensor.values.bytes();
    const LayerInputs::Identity identity = LayerInputs::identity_of(tasks[i]);
    if (identity.empty() || !is_integer(tasks[i])) continue;
    const auto [place, is_new] = places.emplace(identity, families.size());
    if (is_new) families.emplace_back();
    families[place->second].push_back(i);
  }
  std::vector<Pass> passes;
  uint64_t room = 0;
  for (Family& family : families) {
    const uint64_t bytes = LayerInputs::bytes_for(tasks[family.front()].tensor);
    if (bytes > room) {
      passes.emplace_back();
      room = std::max({least_room, weight_bytes / 4, bytes});
    }
    room -= bytes;
    passes.back().push_back(std::move(family));
  }
  return passes;
}

/// Returns for how many tensors it has added a rounding.
size_t round_pass(const IntegerTrials& trials, const Pass& pass, Roundings& roundings,
                  const ShowProgress& show) {
  const auto [module, tasks] = trials.before_weights();
  Probes probes;
  std::deque<LayerInputs> inputs;
  for (const Family& family : pass) {
    inputs.emplace_back(tasks[family.front()], trials.sample_count(), probes);
  }
  Countdown watching(show, "watching the layers' inputs, sample", trials.sample_count());
  trials.observe(*module, probes, watching);

  size_t count = 0;
  Countdown rounding(show, "rounding by the samples, layer", pass.size());
  for (const Family& family : pass) {
    rounding.next();
    const std::vector<GroupFeedback> groups = inputs.front().feedback();
    inputs.pop_front();
    for (size_t i = 0; i < family.size() && !groups.empty(); ++i) {
      const auto& [tensor, quantizer, is_corrected] = tasks[family[i]];
      std::optional<std::string> encoded = round_compensating(tensor.values, quantizer, groups);
      if (!encoded) continue;
      roundings.add(tensor.values, quantizer, *std::move(encoded));
      ++count;
    }
  }
  return count;
}

}  // namespace

RoundingChoice round_by_samples(const std::filesystem::path& source, const Backend& backend,
                                ConvertOptions& options, const RoundingRequest& request,
                                const ShowProgress& show) {
  IntegerTrials trials(source, backend, options, request.samples, request.min_cosine.has_value());
  const auto [module, tasks] = trials.before_weights();
  RoundingChoice choice = {.samples = trials.sample_count()};
  choice.tensors = std::ranges::count_if(tasks, is_integer);
  Roundings roundings;
  const std::vector<Pass> passes = plan_passes(tasks);
  for (const Pass& pass : passes) choice.rounded += round_pass(trials, pass, roundings, show);
  if (!passes.empty() && choice.rounded == 0) {
    show("");
    warn("the samples give no layer any finite input but zeros, so they choose no rounding");
  }

  const auto adopt = [&](Roundings chosen) {
    options.weights.roundings = std::make_shared<const Roundings>(std::move(chosen));
    if (request.most_measured == 0) return;
    Fidelity& fidelity = trials.fidelity();
    choice.loss =
        fidelity.loss(*trials.convert(options), fidelity.spread(request.most_measured), show);
  };
  adopt(std::move(roundings));
  if (request.min_cosine && !choice.loss.keeps(*request.min_cosine) && choice.rounded > 0) {
    const auto [before, kept] = std::pair(choice, options.weights.roundings);
    choice.rounded = 0;
    adopt({});
    if (choice.loss.least() < *request.min_cosine && before.loss.least() > choice.loss.least()) {
      choice = before;
      options.weights.roundings = kept;
    }
  }
  return choice;
}

void print_text(const RoundingChoice& choice) {
  if (choice.tensors == 0) return;
  print_section(fmt::format("Integer weights, with {} sample{}", choice.samples,
                            choice.samples == 1 ? "" : "s"),
                {{"rounded by the samples", std::to_string(choice.rounded)},
                 {"rounded to the nearest", std::to_string(choice.tensors - choice.rounded)}});
}

void to_json(Json& json, const RoundingChoice& choice) {
  json = {{"samples", choice.samples},
          {"tensors", choice.tensors},
          {"calibrated_tensors", choice.rounded},
          {"cosine", choice.loss.is_measured ? Json(choice.loss.least()) : Json()}};
}

}  // namespace pith::calibrate

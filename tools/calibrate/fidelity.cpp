#include "tools/calibrate/fidelity.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "converter/pith/backend.h"
#include "tools/verify/judging/rows.h"

namespace pith::calibrate {

using namespace verify;

namespace {

constexpr size_t most_kept_bytes = size_t{8} << 20;
constexpr double row_tolerance = 0.01;
constexpr Loss ruined = {1, 1, 0, 0, 0, 0, true};

bool has_scores_in(const OutputFacts& output) {
  const Meaning meaning = output.reading.meaning;
  return !output.is_state && (meaning == Meaning::logits || meaning == Meaning::probabilities);
}

size_t bytes_of(const NamedValues& values) {
  constexpr size_t bookkeeping = 512;
  size_t bytes = bookkeeping;
  for (const PortValue& value : values | std::views::values) {
    for (const Constant& tensor : value.tensors) bytes += bookkeeping + tensor.bytes();
  }
  return bytes;
}

Difference difference_in(const std::string& name, const NamedValues& answer,
                         const NamedValues& expected,
                         const std::map<std::string, OutputFacts>& all_facts) {
  const OutputFacts& facts = all_facts.at(name);
  if (facts.row_axis) {
    std::map<std::string, RowAxis> axes;
    for (const std::string& each : expected | std::views::keys) {
      if (const auto axis = all_facts.at(each).row_axis) axes[each] = *axis;
    }
    if (const auto rows = pair_rows(name, answer, expected, axes, row_tolerance)) {
      return rows->difference();
    }
  }
  // No trial needs a waveform's spectrum.
  Reading reading = facts.reading;
  if (reading.meaning == Meaning::waveform) reading.meaning = Meaning::plain;
  return compare(answer.at(name), expected.at(name), reading);
}

Loss loss_from(const Difference& difference, bool is_vocabulary) {
  if (!difference.fault.empty()) return ruined;
  const double cosine = difference.cosine.value_or(1);
  const double alike =
      std::min(difference.equal_share.value_or(1), difference.matched.value().value_or(1));
  const double energy = difference.energy + 1 - alike;
  return {.energy = energy,
          .harm = is_vocabulary ? difference.kl.value().value_or(energy) : energy,
          .cosine = cosine,
          .scaled_cosine = std::min(cosine, 1 - difference.energy / 2),
          .alike = alike,
          .is_measured = true};
}

/// Adds `weight` times the part's energy and harm, and takes the worse of each other figure.
void add(Loss& loss, const Loss& part, double weight) {
  if (part.least() < loss.least()) loss.worst_sample = part.worst_sample;
  loss.energy += weight * part.energy;
  loss.harm += weight * part.harm;
  loss.cosine = std::min(loss.cosine, part.cosine);
  loss.scaled_cosine = std::min(loss.scaled_cosine, part.scaled_cosine);
  loss.alike = std::min(loss.alike, part.alike);
  loss.is_measured |= part.is_measured;
}

}  // namespace

Module& lowered(Module& optimized) {
  const ConvertOptions options;
  ImportReport source;
  Conversion conversion = {optimized, options, source};
  pith_backend.lower(conversion);
  return optimized;
}

std::unique_ptr<PithRunner> load_trial(Module& optimized) {
  return std::make_unique<PithRunner>(lowered(optimized));
}

NamedValues run_sample(Runner& runner, const DataSet& sample) {
  try {
    return runner.run(sample.inputs);
  } catch (const RunFailure& failure) {
    throw Error(ErrorKind::invalid, "the sample {} does not run: {}", sample.origin,
                failure.what());
  }
}

Fidelity::Fidelity(const DataSets& samples, std::map<std::string, OutputFacts> facts,
                   std::unique_ptr<Runner> exact)
    : samples_(samples), facts_(std::move(facts)), exact_(std::move(exact)) {}

std::vector<size_t> Fidelity::spread(size_t most) const {
  std::vector<size_t> chosen(std::min(most, samples_.size()));
  for (size_t i = 0; i < chosen.size(); ++i) {
    chosen[i] = (2 * i + 1) * samples_.size() / (2 * chosen.size());
  }
  return chosen;
}

std::vector<size_t> Fidelity::telling(size_t most) {
  constexpr int64_t enough_numbers = 1 << 16;
  const size_t sample = spread(1).front();
  const NamedValues expected = expected_for(sample, samples_.read(sample));
  int64_t numbers = 1;
  for (const PortValue& value : expected | std::views::values) {
    for (const Constant& tensor : value.tensors) numbers += tensor.count();
  }
  return spread(std::min<size_t>(most, std::max<int64_t>(enough_numbers / numbers, 1)));
}

NamedValues Fidelity::expected_for(size_t sample, const DataSet& set) {
  if (const auto kept = kept_.find(sample); kept != kept_.end()) return kept->second;
  if (latest_ && latest_->first == sample) return latest_->second;
  latest_.reset();
  NamedValues expected = run_sample(*exact_, set);
  // The sample may scale the noise to nothing.
  if (std::ranges::any_of(facts_ | std::views::values, &OutputFacts::depends_on_random)) {
    const NamedValues again = run_sample(*exact_, set);
    std::erase_if(expected, [&](const auto& output) {
      return compare(again.at(output.first), output.second).distance() > 0;
    });
  }
  if (kept_bytes_ + bytes_of(expected) <= most_kept_bytes) {
    kept_bytes_ += bytes_of(expected);
    kept_.emplace(sample, expected);
  } else {
    latest_.emplace(sample, expected);
  }
  return expected;
}

Loss Fidelity::compared(const NamedValues& answer, const NamedValues& expected) const {
  const auto names = expected | std::views::keys;
  const auto has_tokens = [&](const std::string& name) {
    const std::vector<Constant>& tensors = expected.at(name).tensors;
    return tensors.size() == 1 && is_vocabulary(facts_, name, tensors.front().shape());
  };
  const auto has_scores = [&](const std::string& name) { return has_scores_in(facts_.at(name)); };
  const bool all_count = std::ranges::none_of(names, has_scores);
  Loss loss;
  for (const std::string& name : names) {
    add(loss, loss_from(difference_in(name, answer, expected, facts_), has_tokens(name)),
        all_count || has_scores(name) ? 1 : 0);
  }
  return loss;
}

Loss Fidelity::loss(Runner& trial, size_t sample) {
  const DataSet set = samples_.read(sample);
  const NamedValues expected = expected_for(sample, set);
  Loss loss;
  try {
    loss = compared(trial.run(set.inputs), expected);
  } catch (const RunFailure&) {
    loss = ruined;
  }
  loss.worst_sample = sample;
  return loss;
}

Loss Fidelity::loss(Runner& trial, std::span<const size_t> samples, const ShowProgress& show) {
  Countdown countdown(show, "trying sample", samples.size());
  Loss all = {.worst_sample = samples.empty() ? 0 : samples.front()};
  for (const size_t sample : samples) {
    countdown.next();
    add(all, loss(trial, sample), 1 / static_cast<double>(samples.size()));
  }
  return all;
}

Loss Fidelity::loss_on_all(Runner& trial, const ShowProgress& show) {
  return loss(trial, spread(samples_.size()), show);
}

Fidelity::Found Fidelity::first_allowed(size_t count,
                                        FunctionRef<std::unique_ptr<Runner>(size_t)> load,
                                        FunctionRef<bool(const Loss&)> allows,
                                        const ShowProgress& show) {
  // Where each candidate fails on a sample of its own, no few stand for all.
  constexpr size_t most_hard = 4;
  std::vector<size_t> hard = spread(1);
  for (size_t first = 0;; ++first) {
    const auto candidates = std::views::iota(first, count - 1);
    Countdown countdown(show, "fitting the budget, step", std::bit_width(count - 1 - first));
    const auto fails = [&](size_t candidate) {
      countdown.next();
      const std::unique_ptr<Runner> trial = load(candidate);
      const auto failed =
          std::ranges::find_if(hard, [&](size_t sample) { return !allows(loss(*trial, sample)); });
      if (failed == hard.end()) return false;
      std::rotate(hard.begin(), failed, failed + 1);
      return true;
    };
    first += std::ranges::partition_point(candidates, fails) - candidates.begin();
    const Loss on_all = loss_on_all(*load(first), show);
    if (allows(on_all) || first == count - 1) return {first, on_all};
    hard.insert(hard.begin(), on_all.worst_sample);
    if (hard.size() > most_hard) hard = spread(samples_.size());
  }
}

}  // namespace pith::calibrate

#include "tools/calibrate/mixed_precision.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <ranges>

#include "tools/calibrate/attribution.h"
#include "tools/calibrate/precision_ladders.h"
#include "tools/calibrate/precision_trials.h"
#include "tools/report/text_layout.h"

namespace pith::calibrate {
namespace {

using Rungs = Ladders::Rungs;

/// The trials that first measure the tensors share these runs, so few tensors get many samples.
constexpr size_t most_measuring_runs = 160;
constexpr int most_corrections = 2;
/// A sample whose error is this many times what was expected shows something that others did not.
constexpr double surprising = 16;

/// Long texts get fewer trials, to stay within about so many multiply-adds.
constexpr double most_measuring_work = 1.2e12;
constexpr size_t fewest_trials = 14;

/// Tensors with one role have one shape, and their results go the same way to the next weights.
/// That tells the keys of a transformer's layers from their values, whatever their names.
std::vector<int64_t> role_of(const WeightTensor& tensor) {
  constexpr int most_steps = 8;
  std::vector<int64_t> role = {tensor.values.count(), tensor.values.shape()[0]};
  const Node* node = tensor.uses.front().user;
  role.push_back(node->attributes().integer("activation"));
  // A residual is where the ways of all layers meet.
  for (int step = 0; step < most_steps && !node->outputs().empty(); ++step) {
    const std::span uses = node->output().uses();
    if (uses.empty() || (node->has(trait::epilogue) && node->optional_input(3) != nullptr)) break;
    const Use next = std::ranges::max(uses, {}, [](const Use& use) {
      return std::tuple(use.user->op() != Op::yield, use.user->op(), use.operand);
    });
    node = next.user;
    if (node->op() == Op::yield) break;
    role.insert(role.end(), {static_cast<int64_t>(node->op()), static_cast<int64_t>(next.operand)});
    if (node->op() == Op::attention || node->has(trait::epilogue)) break;
  }
  return role;
}

class Search {
 public:
  Search(PrecisionTrials& trials, const ConvertOptions& options, const ShowProgress& progress)
      : trials_(trials),
        progress_(progress),
        ladders_(trials.tensors(), options.weights, progress),
        narrowest_(ladders_.size()) {}

  /// Finds what each tensor costs at its narrowest, on a few samples.
  void measure() {
    progress_("weighing the layers");
    // Tensors with one role share trials better than neighbours do.
    std::map<std::vector<int64_t>, std::vector<size_t>> roles;
    for (size_t i = 0; i < ladders_.size(); ++i) roles[role_of(trials_.tensors()[i])].push_back(i);
    std::vector<size_t> order;
    std::vector<size_t> kinds;
    for (const std::vector<size_t>& tensors : roles | std::views::values) {
      order.insert(order.end(), tensors.begin(), tensors.end());
      kinds.resize(order.size(), tensors.front());
    }
    const size_t trials = std::clamp<size_t>(order.size(), 1, usual_trials);
    const std::vector<size_t> samples = trials_.fidelity().telling(most_measuring_runs / trials);
    floor_ = learn(narrowest_, order, samples, trials_on(samples.front()), kinds);
  }

  /// Measures again where the rungs that the budget suggests lose far more than expected. A tensor
  /// may matter only on some samples, and one that ruins the outputs hides by how much it does.
  void correct(const PrecisionBudget& budget) {
    for (int round = 0; round < most_corrections; ++round) {
      // A cosine falls short of 1 by about half the squared error.
      const Rungs rungs = budget.min_cosine ? ladders_.first_below(1 - *budget.min_cosine)
                                            : within(*budget.most_bytes);
      const std::optional<size_t> sample = first_surprise(rungs);
      if (!sample) return;
      learn(rungs, in_graph_order(), {&*sample, 1}, trials_on(*sample) / 2);
    }
  }

  /// Returns the narrowest rungs that keep a cosine on all samples, or else the widest.
  std::pair<Rungs, Loss> keeping(double min_cosine) const {
    const std::vector<size_t> counts = ladders_.counts_to_try();
    const auto [found, loss] = trials_.fidelity().first_allowed(
        counts.size(),
        [&](size_t each) { return trials_.load(roundings(ladders_.after(counts[each]))); },
        [&](const Loss& each) { return each.least() >= min_cosine; }, progress_);
    return {ladders_.after(counts[found]), loss};
  }

  /// Returns the best rungs for a file of at most this size, or else the narrowest.
  Rungs within(uint64_t most_bytes) const {
    progress_("fitting the budget");
    const auto excess = [&](const Rungs& rungs) {
      return static_cast<double>(bytes(rungs)) - static_cast<double>(most_bytes);
    };
    // The ladders know the weights' bytes, but the graph also grows a little with their precisions.
    double room = -excess(narrowest_);
    for (double caution = 1; room > 0; caution *= 2) {
      Rungs rungs = ladders_.filling(room);
      const double over = excess(rungs);
      if (over <= 0) return rungs;
      room = ladders_.bytes(rungs) - ladders_.bytes(narrowest_) - caution * over;
    }
    return narrowest_;
  }

  uint64_t bytes(const Rungs& rungs) const {
    const auto [known, is_new] = bytes_.try_emplace(rungs);
    if (is_new) known->second = trials_.file_bytes(choice(rungs).precisions());
    return known->second;
  }

  PrecisionChoice choice(const Rungs& rungs) const {
    const double left = ladders_.error(rungs) + 1e-300;
    const double most = ladders_.error(narrowest_) + 1e-300;
    PrecisionChoice choice;
    for (size_t i = 0; i < ladders_.size(); ++i) {
      const WeightTensor& tensor = trials_.tensors()[i];
      const std::vector<std::string_view>& origins = tensor.uses.front().user->origins;
      choice.tensors.push_back({tensor.name, ladders_.rounded(rungs, i).precision,
                                ladders_.error(rungs, i) / left,
                                ladders_.error(narrowest_, i) / most,
                                std::string(origins.empty() ? "" : origins.front())});
    }
    std::ranges::stable_sort(choice.tensors, std::greater(), &PrecisionChoice::Tensor::error_share);
    return choice;
  }

 private:
  size_t trials_on(size_t sample) const {
    const double affordable = most_measuring_work / (trials_.work_on(sample) + 1);
    return static_cast<size_t>(std::clamp<double>(affordable, fewest_trials, usual_trials));
  }

  std::vector<size_t> in_graph_order() const {
    std::vector<size_t> order(ladders_.size());
    std::iota(order.begin(), order.end(), 0);
    return order;
  }

  PrecisionTrials::Rounded roundings(const Rungs& rungs) const {
    PrecisionTrials::Rounded all;
    for (size_t i = 0; i < ladders_.size(); ++i) {
      const Quantizer::Result& rounded = ladders_.rounded(rungs, i);
      all.push_back(rounded.precision != precisions::f32 ? &rounded.values : nullptr);
    }
    return all;
  }

  /// Tensors that are neighbours in `order` may share trials. Returns the error without any
  /// rounding, which half-float activations make.
  double learn(const Rungs& rungs, std::span<const size_t> order, std::span<const size_t> samples,
               size_t most_trials, std::span<const size_t> kinds = {}) {
    const PrecisionTrials::Rounded all = roundings(rungs);
    const auto loss_with = [&](std::span<const size_t> items) {
      PrecisionTrials::Rounded some(all.size());
      for (const size_t item : items) some[order[item]] = all[order[item]];
      return trials_.fidelity().loss(*trials_.load(some), samples);
    };
    const Loss floor = loss_with({});
    if (!floor.is_measured) {
      throw Error(ErrorKind::unsupported, "every output is random, so no tensor's effect shows");
    }
    std::vector<double> estimates;
    for (const size_t tensor : order) estimates.push_back(ladders_.at(rungs, tensor).rounding);
    const std::vector<double> measured = attribute_error(
        estimates, [&](auto items) { return std::abs(loss_with(items).harm - floor.harm); },
        progress_, most_trials, kinds);
    std::vector<double> errors(order.size());
    for (size_t item = 0; item < order.size(); ++item) errors[order[item]] = measured[item];
    ladders_.learn(rungs, errors);
    return floor.harm;
  }

  std::optional<size_t> first_surprise(const Rungs& rungs) const {
    constexpr double unnoticed = 1e-9;
    const double limit = surprising * (ladders_.error(rungs) + floor_) + unnoticed;
    const std::unique_ptr<verify::Runner> trial = trials_.load(roundings(rungs));
    const std::vector<size_t> samples = trials_.fidelity().spread(SIZE_MAX);
    Countdown countdown(progress_, "trying sample", samples.size());
    for (const size_t sample : samples) {
      countdown.next();
      if (trials_.fidelity().loss(*trial, sample).harm > limit) return sample;
    }
    return std::nullopt;
  }

  PrecisionTrials& trials_;
  const ShowProgress& progress_;
  Ladders ladders_;
  const Rungs narrowest_;
  double floor_ = 0;
  mutable std::map<Rungs, uint64_t> bytes_;
};

Rungs keep_to(const PrecisionBudget& budget, const Search& search) {
  const auto is_too_large = [&](const Rungs& rungs) {
    return budget.most_bytes && search.bytes(rungs) > *budget.most_bytes;
  };
  const auto megabytes = [&](const Rungs& rungs) { return search.bytes(rungs) / 1e6; };
  if (!budget.min_cosine) {
    const Rungs rungs = search.within(*budget.most_bytes);
    if (!is_too_large(rungs)) return rungs;
    throw Error(ErrorKind::failed, "with the narrowest weights, the file still has {:.6g} MB",
                megabytes(rungs));
  }
  const auto [rungs, loss] = search.keeping(*budget.min_cosine);
  if (loss.least() < *budget.min_cosine) {
    throw Error(ErrorKind::failed, "with the widest weights, the cosine is still {:.6f}",
                loss.least());
  }
  if (is_too_large(rungs)) {
    throw Error(ErrorKind::failed, "a cosine of {:g} takes {:.6g} MB", *budget.min_cosine,
                megabytes(rungs));
  }
  return rungs;
}

}  // namespace

std::map<std::string, Precision> PrecisionChoice::precisions() const {
  std::map<std::string, Precision> all;
  for (const Tensor& tensor : tensors) all.emplace(tensor.name, tensor.precision);
  return all;
}

std::vector<ErrorCause> PrecisionChoice::causes() const {
  std::vector<ErrorCause> all;
  for (const auto& [name, precision, error_share, sensitivity, reader] : tensors) {
    all.push_back({name, reader, to_string(precision), error_share, sensitivity});
  }
  return all;
}

PrecisionChoice choose_precisions(const std::filesystem::path& source, ConvertOptions& options,
                                  const PrecisionBudget& budget,
                                  const std::function<void(std::string)>& progress) {
  PrecisionTrials trials(source, options, budget.samples, budget.min_cosine.has_value());
  Search search(trials, options, progress);
  search.measure();
  search.correct(budget);
  PrecisionChoice choice = search.choice(keep_to(budget, search));
  options.weights.automatic = false;
  options.weights.named = choice.precisions();
  return choice;
}

void print_text(const PrecisionChoice& choice) {
  constexpr size_t most_shown = 10;
  Table rows = {{"tensor", "precision", "of the error", "with all at their narrowest"}};
  for (const auto& tensor : choice.tensors | std::views::take(most_shown)) {
    rows.push_back({tensor.name, to_string(tensor.precision),
                    fmt::format("{:5.1f}%", 100 * tensor.error_share),
                    fmt::format("{:5.1f}%", 100 * tensor.sensitivity)});
  }
  print_section(
      fmt::format("What costs the accuracy (worst cosine on the samples: {:.5f})", choice.cosine),
      rows);
}

void to_json(Json& json, const PrecisionChoice& choice) {
  json = {{"cosine", choice.cosine}, {"tensors", Json::array()}};
  for (const PrecisionChoice::Tensor& tensor : choice.tensors) {
    json["tensors"].push_back({{"name", tensor.name},
                               {"width", to_string(tensor.precision)},
                               {"error_share", tensor.error_share},
                               {"sensitivity", tensor.sensitivity}});
  }
}

}  // namespace pith::calibrate

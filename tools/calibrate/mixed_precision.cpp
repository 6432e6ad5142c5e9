#include "tools/calibrate/mixed_precision.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <ranges>

#include "converter/weights/panels.h"
#include "schema/file_layout.h"
#include "tools/calibrate/attribution.h"
#include "tools/calibrate/precision_trials.h"
#include "tools/report/text_layout.h"

namespace pith::calibrate {
namespace {

constexpr std::array candidates = {Precision{4, 128}, precisions::int4, precisions::int8,
                                   precisions::f16, precisions::f32};

/// The trials that measure the tensors share these runs, so few tensors get many samples each.
constexpr size_t most_measuring_runs = 160;

/// One precision of one tensor.
struct Option {
  Quantizer::Result rounded;
  double bytes = 0;
  /// It is an estimate.
  double error = 0;
};

/// A tensor's options from the narrowest on. Each has less error than the last, at a rising price.
using Ladder = std::vector<Option>;

/// Returns the squared rounding errors over the squared weights, of evenly spread rows.
double relative_rounding(const Constant& exact, const Constant& rounded) {
  constexpr int64_t most_rows = 256;
  const int64_t rows = exact.shape()[0];
  const int64_t columns = exact.count() / rows;
  std::vector<float> a(columns);
  std::vector<float> b(columns);
  double gaps = 0;
  double squares = 0;
  for (int64_t row = 0; row < rows; row += rows / most_rows + 1) {
    exact.read(row * columns, columns, a.data());
    rounded.read(row * columns, columns, b.data());
    for (int64_t i = 0; i < columns; ++i) {
      if (!std::isfinite(a[i])) continue;
      const double gap = double{a[i]} - b[i];
      gaps += gap * gap;
      squares += double{a[i]} * a[i];
    }
  }
  return gaps > 0 ? gaps / squares : 0;
}

double gain(const Option& from, const Option& to) {
  return (from.error - to.error) / (to.bytes - from.bytes);
}

/// The options' errors are still those of the weights, not of the outputs.
Ladder ladder_of(const WeightTensor& tensor, std::optional<Precision> fixed) {
  if (fixed) return {{tensor.at(*fixed)}};
  Ladder ladder;
  for (const Precision wanted : candidates) {
    if (tensor.suited(wanted) != wanted) continue;
    Option option = {tensor.at(wanted)};
    option.bytes = static_cast<double>(format::aligned(Panels(option.rounded.values).bytes()));
    option.error = relative_rounding(tensor.values, option.rounded.values);
    while (!ladder.empty() && option.bytes <= ladder.back().bytes &&
           option.error <= ladder.back().error) {
      ladder.pop_back();
    }
    if (!ladder.empty() &&
        (option.error >= ladder.back().error || option.bytes <= ladder.back().bytes)) {
      continue;
    }
    while (ladder.size() > 1 &&
           gain(ladder.end()[-2], ladder.back()) <= gain(ladder.back(), option)) {
      ladder.pop_back();
    }
    ladder.push_back(std::move(option));
  }
  return ladder;
}

class Search {
 public:
  /// Each tensor's place on its ladder.
  using Rungs = std::vector<size_t>;

  Search(PrecisionTrials& trials, const ConvertOptions& options, const ShowProgress& progress)
      : trials_(trials), options_(options), progress_(progress) {
    const std::vector<WeightTensor>& tensors = trials.tensors();
    const auto fixed = named_precisions(tensors, options.weights);
    Countdown countdown(progress, "rounding tensor", tensors.size());
    for (size_t i = 0; i < tensors.size(); ++i) {
      countdown.next();
      ladders_.push_back(ladder_of(tensors[i], fixed[i]));
    }
    measure_errors();
    order_widenings();
  }

  /// Returns the rungs after the first `count` widenings.
  Rungs after(size_t count) const {
    Rungs rungs(ladders_.size());
    for (const size_t tensor : widenings_ | std::views::take(count)) ++rungs[tensor];
    return rungs;
  }

  /// Returns the narrowest rungs that keep a cosine on all samples, or else the widest.
  std::pair<Rungs, Loss> keeping(double min_cosine) const {
    const auto [count, loss] = trials_.fidelity().first_allowed(
        widenings_.size() + 1, [&](size_t each) { return trials_.load(roundings(after(each))); },
        [&](const Loss& each) { return each.least() >= min_cosine; }, progress_);
    return {after(count), loss};
  }

  /// Returns the best rungs for a file of at most this size, or else the narrowest.
  Rungs within(uint64_t most_bytes) const {
    progress_("fitting the budget");
    const auto excess = [&](const Rungs& rungs) {
      return static_cast<double>(bytes(rungs)) - static_cast<double>(most_bytes);
    };
    // The ladders know the weights' bytes, but the graph also grows a little with their precisions.
    double room = -excess(after(0));
    for (double caution = 1; room > 0; caution *= 2) {
      Rungs rungs = filling(room);
      const double over = excess(rungs);
      if (over <= 0) return rungs;
      room = std::min(room, added_bytes(rungs)) - caution * over;
    }
    return after(0);
  }

  Loss loss(const Rungs& rungs) const {
    return trials_.fidelity().loss_on_all(*trials_.load(roundings(rungs)), progress_);
  }

  uint64_t bytes(const Rungs& rungs) const {
    ConvertOptions recorded = options_;
    recorded.weights.named = choice(rungs).precisions();
    return trials_.file_bytes(roundings(rungs), recorded);
  }

  PrecisionChoice choice(const Rungs& rungs) const {
    PrecisionChoice choice;
    double left = 1e-300;
    double most = 1e-300;
    for (size_t i = 0; i < ladders_.size(); ++i) {
      left += at(rungs, i).error;
      most += ladders_[i].front().error;
    }
    for (size_t i = 0; i < ladders_.size(); ++i) {
      const WeightTensor& tensor = trials_.tensors()[i];
      const std::vector<std::string_view>& origins = tensor.uses.front().user->origins;
      choice.tensors.push_back({tensor.name, at(rungs, i).rounded.precision,
                                at(rungs, i).error / left, ladders_[i].front().error / most,
                                std::string(origins.empty() ? "" : origins.front())});
    }
    std::ranges::stable_sort(choice.tensors, std::greater(), &PrecisionChoice::Tensor::error_share);
    return choice;
  }

 private:
  const Option& at(const Rungs& rungs, size_t tensor) const {
    return ladders_[tensor][rungs[tensor]];
  }

  PrecisionTrials::Roundings roundings(const Rungs& rungs) const {
    PrecisionTrials::Roundings all;
    for (size_t i = 0; i < ladders_.size(); ++i) {
      const Quantizer::Result& rounded = at(rungs, i).rounded;
      all.push_back(rounded.precision != precisions::f32 ? &rounded.values : nullptr);
    }
    return all;
  }

  double added_bytes(const Rungs& rungs) const {
    double sum = 0;
    for (size_t i = 0; i < ladders_.size(); ++i) sum += at(rungs, i).bytes - ladders_[i][0].bytes;
    return sum;
  }

  /// Takes the widenings in order. Where one is too large, it takes the later ones that fit.
  Rungs filling(double room) const {
    Rungs rungs(ladders_.size());
    for (const size_t tensor : widenings_) {
      const double cost = ladders_[tensor][rungs[tensor] + 1].bytes - at(rungs, tensor).bytes;
      if (cost > room) continue;
      room -= cost;
      ++rungs[tensor];
    }
    return rungs;
  }

  /// Turns the ladders' errors into those of the outputs. The two are in proportion, so a tensor's
  /// narrowest precision tells of all.
  void measure_errors() {
    // Tensors of one shape have like roles, so they share trials better than neighbours do.
    std::vector<size_t> order(ladders_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](size_t tensor) {
      const Constant& values = trials_.tensors()[tensor].values;
      return std::pair(values.count(), values.shape()[0]);
    });
    std::vector<double> estimates;
    for (const size_t tensor : order) estimates.push_back(ladders_[tensor].front().error);

    const size_t trials = std::clamp<size_t>(order.size(), 1, usual_trials);
    const std::vector<size_t> samples = trials_.fidelity().telling(most_measuring_runs / trials);
    const auto loss_with = [&](std::span<const size_t> items) {
      PrecisionTrials::Roundings some(ladders_.size());
      for (const size_t item : items) {
        some[order[item]] = &ladders_[order[item]].front().rounded.values;
      }
      return trials_.fidelity().loss(*trials_.load(some), samples);
    };
    // Half-float activations have an error of their own.
    const Loss floor = loss_with({});
    if (!floor.is_measured) {
      throw Error(ErrorKind::unsupported, "every output is random, so no tensor's effect shows");
    }
    const std::vector<double> errors = attribute_error(
        estimates, [&](auto items) { return std::abs(loss_with(items).energy - floor.energy); },
        progress_);
    for (size_t i = 0; i < ladders_.size(); ++i) {
      if (estimates[i] == 0) continue;
      for (Option& option : ladders_[order[i]]) option.error *= errors[i] / estimates[i];
    }
  }

  void order_widenings() {
    std::vector<std::pair<double, size_t>> steps;
    for (size_t i = 0; i < ladders_.size(); ++i) {
      for (size_t rung = 1; rung < ladders_[i].size(); ++rung) {
        steps.emplace_back(-gain(ladders_[i][rung - 1], ladders_[i][rung]), i);
      }
    }
    std::ranges::sort(steps);
    for (const auto& [negated_gain, tensor] : steps) widenings_.push_back(tensor);
  }

  PrecisionTrials& trials_;
  const ConvertOptions& options_;
  const ShowProgress& progress_;
  std::vector<Ladder> ladders_;
  /// The tensors that go up a rung, the best bargain first.
  std::vector<size_t> widenings_;
};

std::pair<Search::Rungs, Loss> keep_to(const PrecisionBudget& budget, const Search& search) {
  const auto is_too_large = [&](const Search::Rungs& rungs) {
    return budget.most_bytes && search.bytes(rungs) > *budget.most_bytes;
  };
  const auto megabytes = [&](const Search::Rungs& rungs) { return search.bytes(rungs) / 1e6; };
  if (!budget.min_cosine) {
    const Search::Rungs rungs = search.within(*budget.most_bytes);
    if (!is_too_large(rungs)) return {rungs, search.loss(rungs)};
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
  return {rungs, loss};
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
  options.weights.automatic = false;
  PrecisionTrials trials(source, options, budget.samples);
  const Search search(trials, options, progress);
  const auto [rungs, loss] = keep_to(budget, search);
  PrecisionChoice choice = search.choice(rungs);
  choice.cosine = loss.least();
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

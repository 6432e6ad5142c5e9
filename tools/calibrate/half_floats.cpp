#include "tools/calibrate/half_floats.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <queue>
#include <ranges>

#include "converter/halves/rescale.h"
#include "converter/weights/half_floats.h"
#include "tools/calibrate/half_trials.h"
#include "tools/inspect/sections.h"

namespace pith::calibrate {
namespace {

/// Other inputs may give four times the samples' largest value before it overflows.
constexpr double most_kept = 0x1p14;
/// Rescaling aims at these two, and is tried once typical values are below the third.
constexpr double aimed_largest = 0x1p13;
constexpr double aimed_typical = 1;
constexpr double least_unscaled = 0x1p-10;

using Ranges = std::vector<HalfTrials::LayerRanges>;

/// The extremes of several values.
struct Extent {
  void add(const Magnitudes& range) {
    if (range.count == 0) return;
    largest = std::max(largest, range.largest);
    least_typical = std::min(least_typical, range.typical());
  }

  /// Returns the power of two that moves them away from the ends of the range, if they are near.
  int exponent() const {
    if (largest <= most_kept && least_typical >= least_unscaled) return 0;
    const int room = std::ilogb(aimed_largest / largest);
    const int wanted = std::min(room, std::max(std::ilogb(aimed_typical / least_typical), 0));
    const int exponent = largest > most_kept ? room : std::max(wanted, 0);
    return std::abs(exponent) <= HalfOptions::largest_exponent ? exponent : 0;
  }

  double largest = 0;
  double least_typical = HUGE_VAL;
};

class Calibration {
 public:
  Calibration(HalfTrials& trials, HalfOptions& options,
              const std::function<void(std::string)>& progress)
      : trials_(trials), options_(options), progress_(progress) {}

  HalfChoice run(bool may_rescale) && {
    ranges_ = trials_.ranges(options_, progress_);
    if (may_rescale && choose_exponents()) ranges_ = trials_.ranges(options_, progress_);
    while (widen_out_of_range()) continue;
    HalfTrials::Score score;
    // Each round takes all samples, so later ones widen more.
    for (size_t fewest = 1;; fewest *= 2) {
      score = trials_.score(options_, progress_);
      if (score.excess <= 1 || !widen_costliest(score, fewest)) break;
      while (widen_out_of_range()) continue;
    }
    return report(score);
  }

 private:
  void keep_wide(const Layer& layer, std::string_view reason) {
    options_.kept_wide.insert(layer.name);
    reasons_[layer.name] = reason;
  }

  /// A product counts even where it is wide, since scaling may bring its weights into range.
  bool choose_exponents() {
    const auto [module, layers] = trials_.draft(options_);
    const ScaleGroups groups(*module, layers);
    std::map<size_t, Extent> extents;
    for (size_t i = 0; i < layers.size(); ++i) {
      const Node& node = *layers[i].node;
      if (!layers[i].is_narrow() && !node.has(trait::epilogue)) continue;
      if (makes_scaled(node)) extents[groups.of(node.output())].add(ranges_[i].result);
      for (size_t operand = 0; operand < ranges_[i].operands.size(); ++operand) {
        if (ranges_[i].operands[operand].count == 0 || !reads_scaled(node, operand)) continue;
        extents[groups.of(node.input(operand))].add(ranges_[i].operands[operand]);
      }
    }
    // Scales that users gave stay as they are.
    for (const auto& [name, exponent] : options_.exponents) {
      std::vector<Layer> all = layers;
      for (const Layer* layer : layers_named(all, name))
        extents.erase(groups.of(layer->node->output()));
    }
    const size_t given = options_.exponents.size();
    for (const Layer& layer : layers) {
      const auto group = extents.extract(groups.of(layer.node->output()));
      const int exponent = group ? group.mapped().exponent() : 0;
      if (exponent != 0) options_.exponents[layer.name] = exponent;
    }
    return options_.exponents.size() > given;
  }

  /// Returns whether it found any, which may change the choice of the others.
  bool widen_out_of_range() {
    const size_t before = options_.kept_wide.size();
    const auto [module, layers] = trials_.draft(options_);
    for (size_t i = 0; i < layers.size(); ++i) {
      if (!layers[i].is_narrow()) continue;
      Extent extent;
      extent.add(ranges_[i].result);
      for (const Magnitudes& operand : ranges_[i].operands) extent.add(operand);
      if (extent.largest > most_kept) {
        keep_wide(layers[i], "its values come near overflow");
      } else if (extent.least_typical < least_normal_f16) {
        keep_wide(layers[i], "its values underflow");
      }
    }
    return options_.kept_wide.size() > before;
  }

  /// Consecutive narrow layers, with the error that they cause by themselves.
  struct Stretch {
    bool operator<(const Stretch& other) const { return excess < other.excess; }

    std::span<const size_t> layers;
    double excess;
  };

  /// Halves the costliest stretch until it is one layer, which it widens, and goes on until the
  /// errors of the rest are allowed. Returns false if no layer is narrow.
  bool widen_costliest(const HalfTrials::Score& score, size_t fewest) {
    constexpr double aimed_excess = 0.8;
    constexpr int most_splits = 48;
    const auto [module, layers] = trials_.draft(options_);
    std::vector<size_t> narrow;
    for (size_t i = 0; i < layers.size(); ++i) {
      if (layers[i].is_narrow()) narrow.push_back(i);
    }
    if (narrow.empty()) return false;

    std::priority_queue<Stretch> stretches;
    stretches.push({narrow, score.excess});
    double excess = score.excess;
    size_t widened = 0;
    for (int splits = 0; !stretches.empty() && (excess > aimed_excess || widened < fewest);) {
      const Stretch worst = stretches.top();
      stretches.pop();
      excess -= worst.excess;
      if (worst.layers.size() == 1 || ++splits > most_splits) {
        for (const size_t layer : worst.layers) keep_wide(layers[layer], "it costs accuracy");
        widened += worst.layers.size();
        continue;
      }
      progress_(fmt::format("looking for the layers that cost accuracy, step {}", splits));
      const size_t middle = worst.layers.size() / 2;
      for (const auto part : {worst.layers.first(middle), worst.layers.subspan(middle)}) {
        const double own = trials_.score_alone(options_, part, score.worst_sample).excess;
        stretches.push({part, own});
        excess += own;
      }
    }
    return true;
  }

  HalfChoice report(const HalfTrials::Score& score) const {
    progress_("measuring the layers' errors");
    const std::vector<double> errors = trials_.errors(options_, score.worst_sample);
    const auto [module, layers] = trials_.draft(options_);
    HalfChoice choice = {.samples = trials_.sample_count(), .cosine = score.cosine};
    for (size_t i = 0; i < layers.size(); ++i) {
      LayerReport layer(layers[i]);
      const auto reason = reasons_.find(layer.name);
      if (reason != reasons_.end()) layer.why_wide = reason->second;
      const double unit = std::ldexp(1, -layer.exponent);
      const Magnitudes& range = ranges_[i].result;
      choice.layers.push_back(
          {layer, range.largest * unit, range.typical() * unit, errors[i],
           reason != reasons_.end() || options_.exponents.contains(layer.name)});
    }
    return choice;
  }

  HalfTrials& trials_;
  HalfOptions& options_;
  const std::function<void(std::string)>& progress_;
  /// They are those of the rescaled model.
  Ranges ranges_;
  std::map<std::string, std::string_view> reasons_;
};

void print_layers(std::string_view title, std::span<const HalfChoice::Measured> layers) {
  if (layers.empty()) return;
  Table rows = {{"node", "type", "scale", "largest", "typical", "error", ""}};
  for (const auto& [layer, largest, typical, error, is_changed] : layers) {
    rows.push_back({layer.name, layer.type(), scale_text(layer), fmt::format("{:.3g}", largest),
                    fmt::format("{:.3g}", typical), fmt::format("{:.1e}", error),
                    std::string(layer.why_wide)});
  }
  print_section(title, rows);
}

}  // namespace

std::optional<HalfChoice> calibrate_halves(const std::filesystem::path& source,
                                           ConvertOptions& options,
                                           std::span<const std::filesystem::path> samples,
                                           const HalfBudget& budget,
                                           const std::function<void(std::string)>& progress) {
  verify::SourceModel model(source, options);
  if (HalfScope::of(*model.module, options.halves).empty()) return std::nullopt;
  HalfTrials trials(std::move(model), options, samples, budget.min_cosine);
  return Calibration(trials, options.halves, progress).run(budget.may_rescale);
}

void print_text(const HalfChoice& choice) {
  using Measured = HalfChoice::Measured;
  constexpr size_t most_shown = 3;
  std::vector<Measured> changed;
  std::vector<Measured> narrow;
  for (const Measured& each : choice.layers) {
    if (each.is_changed) changed.push_back(each);
    if (each.layer.why_wide.empty()) narrow.push_back(each);
  }
  print_line("\nOn {} sample{}, the half floats' worst cosine is {}.", choice.samples,
             choice.samples == 1 ? "" : "s", fmt::format("{:.6f}", choice.cosine));
  print_layers("Rescaled, or kept in float32", changed);
  const auto print_highest = [&](std::string_view title, auto figure) {
    std::ranges::stable_sort(narrow, std::greater(), figure);
    print_layers(title, std::span(narrow).first(std::min(narrow.size(), most_shown)));
  };
  print_highest("Nearest to overflow",
                [](const Measured& each) { return std::ldexp(each.largest, each.layer.exponent); });
  print_highest("Furthest from float32",
                [](const Measured& each) { return std::isnan(each.error) ? 0 : each.error; });
}

void to_json(Json& json, const HalfChoice& choice) {
  json = {{"samples", choice.samples}, {"cosine", choice.cosine}, {"layers", Json::array()}};
  for (const auto& [layer, largest, typical, error, is_changed] : choice.layers) {
    Json& row = json["layers"].emplace_back(json_of(layer));
    row.update({{"largest", largest}, {"typical", typical}, {"error", error}});
  }
}

}  // namespace pith::calibrate

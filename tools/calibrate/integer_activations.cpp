#include "tools/calibrate/integer_activations.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <ranges>

#include "converter/integers/byte_forms.h"
#include "tools/calibrate/attribution.h"
#include "tools/calibrate/half_floats.h"
#include "tools/calibrate/measuring.h"
#include "tools/report/report.h"
#include "tools/report/text_layout.h"

namespace pith::calibrate {
namespace {

/// How much running a report is worth, and how much a search.
struct Effort {
  size_t trials;
  size_t samples;
};
constexpr Effort for_report = {16, 2};
constexpr Effort for_search = {48, 4};
/// Without a budget, so many samples tell the cosine.
constexpr size_t samples_for_cosine = 16;

/// A product that can be in 8 bits.
struct Candidate {
  std::string name;
  ProductUsage usage;
  /// What it adds to the outputs' error.
  double error = 0;
};

bool has_quantized_nodes(const Module& module) {
  bool found = false;
  walk(module.body(), [&](const Node& node) {
    found |= node.op() == Op::quantized_dense || node.op() == Op::quantized_conv;
  });
  return found;
}

bool has_blockwise_products(const IntegerTrials& trials) {
  if (trials.scope().is_whole) return false;
  bool found = false;
  walk(trials.module().body(), [&](const Node& node) {
    found |= node.op() == Op::blockwise_dense || suits_blockwise_kernels(node);
  });
  const auto gets_blocks = [](const WeightTask& task) {
    return task.tensor.is_blockwise_at(task.quantizer.precision);
  };
  return found ||
         std::ranges::any_of(weight_tasks(trials.module(), trials.rounding()), gets_blocks);
}

bool has_products_to_calibrate(const IntegerTrials& trials) {
  const bool is_mixed = trials.options().integers.is_mixed;
  const auto ineligible = ineligible_products(trials.module(), trials.rounding(), is_mixed);
  bool found = is_mixed || has_quantized_nodes(trials.module());
  walk(trials.module().body(),
       [&](const Node& node) { found |= is_layer_product(node) && !ineligible.contains(&node); });
  return found;
}

class Calibration {
 public:
  Calibration(const std::filesystem::path& source, const Backend& backend, ConvertOptions& options,
              const ActivationBudget& budget, const ShowProgress& show)
      : source_(source),
        options_(options),
        budget_(budget),
        show_(show),
        trials_(source, backend, options, budget.samples, budget.min_cosine.has_value()),
        has_blockwise_(has_blockwise_products(trials_)) {}

  std::optional<ActivationChoice> run() && {
    if (!has_products_to_calibrate(trials_)) {
      if (!has_blockwise_) throw no_integer_products();
      // Only a calibrated conversion keeps nodes out of 8 bits.
      if (options_.halves.kept_wide.empty()) return std::nullopt;
    }
    // Any unknown name is to be refused before the samples run, too.
    trials_.choose(options_);
    const Measurements measured = measure_tensors(trials_, show_);
    options_.integers.tensors = measured.tensors;
    find_candidates(measured);

    Fidelity& fidelity = trials_.fidelity();
    std::vector<size_t> tried = fidelity.spread(budget_.min_cosine ? SIZE_MAX : samples_for_cosine);
    ConvertOptions chosen = with_widened(0);
    Loss loss = fidelity.loss(*trials_.convert(chosen), tried, show_);
    if (budget_.min_cosine && !loss.is_measured) {
      throw Error(ErrorKind::unsupported, "every output is random, so no layer's effect shows");
    }
    const bool searches = budget_.may_widen && !allows(loss);
    if (loss.is_measured) attribute(searches ? for_search : for_report, loss.worst_sample);
    if (searches) {
      const auto load = [&](size_t step) { return trials_.convert(with_widened(step + 1)); };
      const Fidelity::Found found = fidelity.first_allowed(
          candidates_.size() + 1, load, [&](const Loss& each) { return allows(each); }, show_);
      chosen = with_widened(found.candidate + 1);
      loss = found.loss;
    }
    if (!allows(loss)) throw refusal(loss);
    options_ = std::move(chosen);
    return ActivationChoice{report(), trials_.sample_count(),
                            loss.is_measured ? std::optional(loss.least()) : std::nullopt,
                            tried.size()};
  }

 private:
  bool allows(const Loss& loss) const {
    return !budget_.min_cosine || loss.keeps(*budget_.min_cosine);
  }

  Error refusal(const Loss& loss) const {
    const std::string found =
        fmt::format("the worst cosine on the samples is {:.5f}, under {:g}",
                    std::min(loss.least(), loss.scaled_cosine), *budget_.min_cosine);
    if (budget_.may_widen || candidates_.empty()) {
      return {ErrorKind::failed, "even with float32 activations {}; widen the weights", found};
    }
    return {ErrorKind::failed,
            "in 8 bits {}. '{}' costs the most. --activations auto widens what it must", found,
            std::ranges::max(candidates_, {}, &Candidate::error).name};
  }

  void find_candidates(const Measurements& measured) {
    for (const auto& [name, operator_name, form, origin] : trials_.choose(options_).products) {
      if (form != ByteForm::none) candidates_.push_back({name, measured.products.at(name)});
    }
    const bool has_products = !candidates_.empty() || options_.integers.is_mixed ||
                              has_blockwise_ || has_quantized_nodes(trials_.module());
    if (!measured.spoiling_sample.empty()) {
      const std::string cause =
          fmt::format("the sample {} gives products values that are infinite, NaN or huge",
                      measured.spoiling_sample);
      if (!has_products)
        throw Error(ErrorKind::invalid, "{}, so no product is left for 8 bits", cause);
      warn(cause + ", so those stay out of 8 bits");
    }
    if (has_products) return;
    throw Error(ErrorKind::invalid,
                "no product is left for 8 bits: each is kept out by a flag, or the samples do not "
                "reach it, or they give it nothing but zeros");
  }

  /// Gives each candidate its error, and puts first those that gain the most from a wider type.
  void attribute(Effort effort, size_t worst_sample) {
    std::vector<size_t> samples = trials_.fidelity().spread(effort.samples - 1);
    if (std::ranges::count(samples, worst_sample) == 0) samples.push_back(worst_sample);
    ConvertOptions alone = options_;
    alone.integers.is_mixed = true;
    alone.halves.use = HalfOptions::Use::never;
    alone.weights = {.integer_activations = true};
    std::vector<double> noises;
    for (const Candidate& each : candidates_) noises.push_back(each.usage.noise);
    const auto measure = [&](std::span<const size_t> items) {
      alone.integers.on_trial.clear();
      for (const size_t item : items) alone.integers.on_trial.insert(candidates_[item].name);
      return trials_.fidelity().loss(*trials_.convert(alone), samples).energy;
    };
    const std::vector<double> errors = attribute_error(noises, measure, show_, effort.trials);
    for (size_t i = 0; i < errors.size(); ++i) candidates_[i].error = errors[i];
    std::ranges::stable_sort(candidates_, std::greater(), [](const Candidate& each) {
      return each.error / (each.usage.work + 1);
    });
  }

  /// Returns the layers that half floats do not suit. They get a quarter of the budget.
  const std::set<std::string>& fragile_layers() {
    if (fragile_) return *fragile_;
    ConvertOptions halves = options_;
    halves.integers = {};
    halves.weights.integer_activations = false;
    calibrate_halves(source_, halves, budget_.samples,
                     {.min_cosine = 1 - (1 - *budget_.min_cosine) / 4, .may_rescale = false},
                     show_);
    return fragile_.emplace(std::move(halves.halves.kept_wide));
  }

  /// Takes the first candidates out of 8 bits. One step beyond the last, all is float32.
  ConvertOptions with_widened(size_t count) {
    ConvertOptions widened = options_;
    std::set<std::string>& wide = widened.halves.kept_wide;
    for (const Candidate& each : candidates_ | std::views::take(count)) {
      (trials_.has_halves() ? widened.integers.kept_out : wide).insert(each.name);
    }
    // A layer that turns to float32 may take those before it out of 8 bits.
    for (size_t before = SIZE_MAX; std::exchange(before, wide.size()) != wide.size();) {
      for (const LayerReport& layer : trials_.choose(widened).layers) {
        if (!layer.why_wide.empty()) continue;
        if (count > candidates_.size() || fragile_layers().contains(layer.name)) {
          wide.insert(layer.name);
          widened.integers.kept_out.erase(layer.name);
        }
      }
    }
    return widened;
  }

  std::vector<ActivationChoice::Product> report() const {
    const auto [products, layers] = trials_.choose(options_);
    std::map<std::string, std::string_view> types;
    for (const LayerReport& layer : layers) types[layer.name] = layer.type();
    std::map<std::string, double> errors;
    for (const Candidate& each : candidates_) errors[each.name] = each.error;
    double all = 0;
    double left = 0;
    for (const ProductReport& product : products) {
      all += errors[product.name];
      if (product.form != ByteForm::none) left += errors[product.name];
    }
    std::vector<ActivationChoice::Product> rows;
    for (const auto& [name, operator_name, form, origin] : products) {
      const bool is_integer = form != ByteForm::none && form != ByteForm::only_weights;
      const double error = errors[name];
      rows.push_back({name, origin, operator_name,
                      is_integer ? "int8" : types.try_emplace(name, "f32").first->second,
                      form == ByteForm::dynamic,
                      form != ByteForm::none && error > 0 ? error / left : 0,
                      error > 0 ? error / all : 0});
    }
    return rows;
  }

  const std::filesystem::path& source_;
  ConvertOptions& options_;
  const ActivationBudget& budget_;
  const ShowProgress& show_;
  IntegerTrials trials_;
  bool has_blockwise_;
  std::vector<Candidate> candidates_;
  std::optional<std::set<std::string>> fragile_;
};

}  // namespace

std::optional<ActivationChoice> calibrate_activations(const std::filesystem::path& source,
                                                      const Backend& backend,
                                                      ConvertOptions& options,
                                                      const ActivationBudget& budget,
                                                      const ShowProgress& show) {
  options.integers.is_calibrated = true;
  options.integers.tensors.clear();
  std::optional<ActivationChoice> choice =
      Calibration(source, backend, options, budget, show).run();
  if (!choice) options.integers = {};
  return choice;
}

std::vector<ErrorCause> ActivationChoice::causes() const {
  std::vector<ErrorCause> all;
  for (const Product& each : products) {
    all.push_back(
        {each.name, each.origin, std::string(each.type), each.error_share, each.sensitivity});
  }
  return all;
}

void print_text(const ActivationChoice& choice) {
  using Product = ActivationChoice::Product;
  constexpr size_t most_shown = 10;
  const auto type_of = [](const Product& product) {
    return fmt::format("{}{}", product.type, product.is_dynamic ? ", dynamic" : "");
  };
  std::map<std::string, int> counts;
  for (const Product& product : choice.products) ++counts[type_of(product)];
  Table types;
  for (const auto& [type, count] : counts) types.push_back({type, std::to_string(count)});
  print_section(fmt::format("Products, calibrated on {} sample{}", choice.samples,
                            choice.samples == 1 ? "" : "s"),
                types);
  if (!choice.cosine || choice.products.empty()) return;

  std::vector<Product> costliest = choice.products;
  std::ranges::stable_sort(costliest, std::greater(), &Product::sensitivity);
  Table rows = {{"node", "type", "of the error", "with all in 8 bits"}};
  for (const Product& product : costliest | std::views::take(most_shown)) {
    rows.push_back({product.name, type_of(product),
                    fmt::format("{:5.1f}%", 100 * product.error_share),
                    fmt::format("{:5.1f}%", 100 * product.sensitivity)});
  }
  const bool tried_all = choice.samples_tried == choice.samples;
  print_section(
      fmt::format("What costs the accuracy (worst cosine on {}the samples: {:.5f})",
                  tried_all ? "" : fmt::format("{} of ", choice.samples_tried), *choice.cosine),
      rows);
}

void to_json(Json& json, const ActivationChoice& choice) {
  json = {{"samples", choice.samples},
          {"samples_tried", choice.samples_tried},
          {"cosine", choice.cosine ? Json(*choice.cosine) : Json()},
          {"layers", Json::array()}};
  for (const ActivationChoice::Product& product : choice.products) {
    json["layers"].push_back({{"name", product.name},
                              {"operator", product.operator_name},
                              {"type", product.type},
                              {"is_dynamic", product.is_dynamic},
                              {"error_share", product.error_share},
                              {"sensitivity", product.sensitivity}});
  }
}

}  // namespace pith::calibrate

#include "tools/cli/calibration.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "converter/options/plan.h"
#include "converter/system/output_file.h"
#include "converter/weights/roundings.h"
#include "tools/cli/flags.h"
#include "tools/verify/runtimes/scratch.h"

namespace pith::cli {
namespace {

namespace fs = std::filesystem;

/// Returns the cosine that spends a share of a budget.
double share_of(double min_cosine, double share) { return 1 - share * (1 - min_cosine); }

class Calibrator {
 public:
  Calibrator(const Arguments& arguments, verify::Options& checks)
      : source_(arguments.operands[0]),
        samples_(arguments.values("samples").begin(), arguments.values("samples").end()),
        min_cosine_(checks.budgets.common.min_cosine),
        checks_(checks),
        options_(checks.conversion) {
    if (!arguments.has("max-mb")) return;
    if (!(FLAGS_max_mb > 0 && FLAGS_max_mb < 1e9)) {
      throw Error(ErrorKind::usage, "--max-mb is no size");
    }
    most_bytes_ = std::llround(FLAGS_max_mb * 1e6);
  }

  Calibration run() && {
    check_budgets();
    if (samples_.empty()) return {};
    options_.weights.roundings.reset();
    options_.weights.source_checksum.reset();
    if (!options_.weights.integer_activations) {
      calibrate_floats();
    } else if (options_.weights.automatic) {
      calibrate_weights_and_activations();
    } else {
      calibrate_activations(options_.integers.is_mixed);
    }
    round_weights();
    // Generated inputs would have other ranges than those that the scales were chosen for.
    const bool has_roundings = found_.rounding && found_.rounding->rounded > 0;
    if ((found_.halves || found_.activations || has_roundings) && checks_.inputs.empty()) {
      checks_.inputs = samples_.front();
    }
    return std::move(found_);
  }

 private:
  void check_budgets() const {
    if (options_.weights.automatic && (samples_.empty() || !(min_cosine_ || most_bytes_))) {
      throw Error(ErrorKind::usage, "--weights auto needs --samples, and --max-mb or --min-cosine");
    }
    const bool replays = options_.integers.is_calibrated && samples_.empty();
    if (options_.integers.is_mixed && !replays && (samples_.empty() || !min_cosine_)) {
      throw Error(ErrorKind::usage,
                  "--activations auto needs --samples and --min-cosine, or the --plan that it "
                  "saved with --save-plan");
    }
  }

  void calibrate_floats() {
    if (backend_for(FLAGS_output).interpreter) return;
    const bool chooses_weights = options_.weights.automatic;
    double cosine = min_cosine_.value_or(calibrate::usual_half_cosine);
    // The weights get most of a shared budget.
    if (chooses_weights && min_cosine_) {
      cosine = std::max(share_of(*min_cosine_, 0.25), calibrate::usual_half_cosine);
    }
    found_.halves =
        calibrate::calibrate_halves(source_, options_, samples_, {cosine}, checks_.progress);
    if (chooses_weights) choose_precisions(options_, min_cosine_, most_bytes_);
  }

  /// The earlier steps have measured other integers, so their cosines are taken again.
  void round_weights() {
    const bool is_searched = found_.precisions || found_.activations;
    // Without a search, half floats have had the cosine to themselves.
    const auto min_cosine = found_.halves && !is_searched ? std::nullopt : min_cosine_;
    const size_t most_measured = found_.activations ? found_.activations->samples_tried
                                 : found_.precisions || min_cosine ? SIZE_MAX
                                                                   : 0;
    const calibrate::RoundingChoice& choice = found_.rounding.emplace(
        calibrate::round_by_samples(source_, backend_for(FLAGS_output), options_,
                                    {samples_, most_measured, min_cosine}, checks_.progress));
    if (choice.tensors == 0 && !is_searched && !found_.halves &&
        !options_.weights.integer_activations) {
      throw Error(
          ErrorKind::usage,
          "--samples needs --weights auto, weights that become integers, or --activations {}",
          backend_for(FLAGS_output).interpreter ? "int8 or auto" : "f16, int8 or auto");
    }
    if (min_cosine && !choice.loss.is_measured) {
      throw Error(ErrorKind::unsupported, "every output is random, so no cosine can be kept");
    }
    if (!choice.loss.is_measured) return;
    const double cosine = choice.loss.least();
    if (found_.precisions) found_.precisions->cosine = cosine;
    if (found_.activations) found_.activations->cosine = cosine;
    if (!min_cosine || cosine >= *min_cosine) return;
    throw Error(ErrorKind::failed,
                "the worst cosine on the samples is {:.5f}, under {}; widen the weights", cosine,
                *min_cosine);
  }

  void choose_precisions(ConvertOptions& options, std::optional<double> min_cosine,
                         std::optional<uint64_t> most_bytes) {
    found_.precisions = calibrate::choose_precisions(
        source_, options, {.samples = samples_, .most_bytes = most_bytes, .min_cosine = min_cosine},
        checks_.progress);
  }

  void calibrate_activations(bool may_widen) {
    found_.activations =
        calibrate::calibrate_activations(source_, backend_for(FLAGS_output), options_,
                                         {samples_, min_cosine_, may_widen}, checks_.progress);
    constexpr double poor_cosine = 0.95;
    const double cosine = found_.activations ? found_.activations->cosine.value_or(1) : 1;
    if (min_cosine_ || most_bytes_ || cosine >= poor_cosine) return;
    checks_.progress("");
    warn(
        fmt::format("in 8 bits a sample keeps a cosine of only {:.3f}; --activations auto with "
                    "--min-cosine widens the layers that cost it",
                    cosine));
  }

  /// The weights come first, with half of the cosine's budget. Ranges then take some bytes too.
  void calibrate_weights_and_activations() {
    const ConvertOptions asked = options_;
    const auto cosine = min_cosine_ ? std::optional(share_of(*min_cosine_, 0.5)) : std::nullopt;
    for (std::optional<uint64_t> room = most_bytes_;;) {
      ConvertOptions floats = asked;
      // Blockwise products need no ranges, so the trials of the weights can have them.
      floats.weights.integer_activations = !asked.integers.is_mixed;
      floats.halves = {.use = asked.integers.is_mixed ? HalfOptions().use : asked.halves.use};
      floats.integers = {};
      choose_precisions(floats, cosine, room);
      options_ = asked;
      options_.weights = floats.weights;
      options_.weights.integer_activations = true;
      calibrate_activations(true);
      if (!most_bytes_ || !found_.activations) return;
      const uint64_t bytes = bytes_with(options_);
      if (bytes <= *most_bytes_) return;
      floats.weights.integer_activations = false;
      room = std::min(*room, bytes_with(floats));
      *room -= std::min(*room, bytes - *most_bytes_);
    }
  }

  uint64_t bytes_with(const ConvertOptions& options) const {
    const verify::ScratchFolder folder;
    convert(source_, folder / "model.pith", options);
    return fs::file_size(folder / "model.pith");
  }

  fs::path source_;
  std::vector<fs::path> samples_;
  std::optional<double> min_cosine_;
  std::optional<uint64_t> most_bytes_;
  verify::Options& checks_;
  ConvertOptions& options_;
  Calibration found_;
};

/// Writes them beside the plan, under a name that can stand on one of its lines.
Plan::RoundingsFile save_roundings(const Roundings& roundings, std::span<const fs::path> sources) {
  const fs::path plan = FLAGS_save_plan;
  std::string name = plan.filename().string() + ".roundings";
  std::ranges::replace_if(name, [](unsigned char c) { return c <= ' ' || c == '#'; }, '_');
  check_not_overwritten(sources, plan.parent_path() / name);
  return {name, roundings.write(plan.parent_path() / name), checksum_of(sources)};
}

}  // namespace

std::optional<Accuracy> Calibration::accuracy() const {
  std::optional<Accuracy> found;
  if (precisions) found = {precisions->cosine, {}, precisions->causes()};
  if (activations && activations->cosine) {
    found = {*activations->cosine, activations->causes(), found.value_or(Accuracy()).weights};
  }
  return found;
}

Calibration calibrate_as_asked(const Arguments& arguments, verify::Options& checks) {
  return Calibrator(arguments, checks).run();
}

void save_plan(const ConvertReport& conversion, const ConvertOptions& options) {
  Plan plan = {.halves = options.halves, .integers = options.integers};
  const std::shared_ptr<const Roundings>& roundings = options.weights.roundings;
  const bool has_roundings = roundings != nullptr && roundings->size() > 0;
  const bool is_sampled = roundings != nullptr && (options.weights.integer_activations ||
                                                   options.weights.precision.is_integer());
  if (options.integers.is_calibrated || has_roundings || is_sampled) {
    // The file records these, and a replay must record the same.
    plan.weights = options.weights.named;
    plan.precision = options.weights.precision;
    plan.integer_activations = options.weights.integer_activations;
  } else if (conversion.weights.empty() && conversion.layers.empty()) {
    throw Error(ErrorKind::usage, "--save-plan has nothing to save, since no weights are rounded");
  } else if (options.weights.is_lossy() || !options.weights.named.empty()) {
    // Unless a flag speaks of the weights, they follow their nodes.
    for (const WeightReport& tensor : conversion.weights) {
      plan.weights.emplace(tensor.name, tensor.precision);
    }
  }
  check_not_overwritten(conversion.source.files, FLAGS_save_plan);
  if (has_roundings) plan.roundings = save_roundings(*roundings, conversion.source.files);
  write_file(FLAGS_save_plan, plan.text(conversion.layers, conversion.products));
}

void print_text(const Calibration& calibration) {
  if (calibration.halves) print_text(*calibration.halves);
  if (calibration.rounding) print_text(*calibration.rounding);
  if (calibration.precisions) print_text(*calibration.precisions);
  if (calibration.activations) print_text(*calibration.activations);
}

void add_to_json(Json& json, const Calibration& calibration) {
  if (calibration.halves) json["half_floats"] = *calibration.halves;
  if (calibration.precisions) json["automatic_weights"] = *calibration.precisions;
  if (calibration.rounding) json["rounding"] = *calibration.rounding;
  if (calibration.activations) json["calibration"] = *calibration.activations;
}

}  // namespace pith::cli

// `pith convert`.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "converter/options/plan.h"
#include "converter/system/output_file.h"
#include "optimizer/errors/suggestions.h"
#include "optimizer/ir/text.h"
#include "tools/calibrate/half_floats.h"
#include "tools/calibrate/mixed_precision.h"
#include "tools/cli/commands.h"
#include "tools/cli/depfile.h"
#include "tools/cli/flags.h"
#include "tools/cli/progress.h"
#include "tools/cli/sources.h"
#include "tools/inspect/model_report.h"
#include "tools/report/text_layout.h"
#include "tools/verify/runtimes/scratch.h"
#include "tools/verify/verify.h"

namespace pith::cli {
namespace {

namespace fs = std::filesystem;

std::vector<std::string_view> stages_to_dump(const Arguments& arguments) {
  std::vector<std::string_view> stages = conversion_stages();
  stages.emplace_back("all");
  std::vector<std::string_view> chosen;
  for (const std::string& name : split_at_commas(arguments.values("dump-ir"))) {
    chosen.push_back(stages[choose("stage", name, stages)]);
  }
  return std::ranges::count(chosen, "all") != 0 ? stages : chosen;
}

/// Prints at once, since a later stage may fail, and keeps out of the way of a JSON report.
void dump(std::string_view stage, const Module& module) {
  std::FILE* const stream = FLAGS_json ? stderr : stdout;
  print_lines(fmt::format("# after {}\n{}\n", stage, print(module)), stream);
  std::fflush(stream);
}

void show_stages(ConvertOptions& options, const Arguments& arguments, Progress& progress) {
  options.optimize.after_stage = [&, dumped = stages_to_dump(arguments)](std::string_view stage,
                                                                         const Module& module) {
    progress.show("");
    if (std::ranges::count(dumped, stage) != 0) dump(stage, module);
    progress.show(stage == "close" ? "choosing how to store the weights"
                                   : fmt::format("optimizing, past the stage '{}'", stage));
  };
  options.while_writing = [&, shown = uint64_t{0}](uint64_t done, uint64_t total) mutable {
    if (std::exchange(shown, done >> 20) == done >> 20) return;
    progress.show(fmt::format("writing, {} of {} MiB", done >> 20, total >> 20));
  };
}

/// A flag that would be ignored is a mistake.
void check_flags(const Arguments& arguments, const ConvertOptions& options) {
  if (FLAGS_output.empty()) throw Error(ErrorKind::usage, "name the output file with -o OUT.pith");
  check_request(arguments.operands[0], FLAGS_output, options);
  const bool automatic = options.weights.automatic;
  const bool calibrates = automatic || arguments.has("samples");
  for (const Flag& flag : verification_flags()) {
    if (arguments.has(flag.name) && !FLAGS_verify && !(calibrates && flag.name == "min-cosine")) {
      throw Error(ErrorKind::usage, "--{} needs --verify", flag.name);
    }
  }
  if (arguments.has("max-mb") && !automatic) {
    throw Error(ErrorKind::usage, "--max-mb needs --weights auto");
  }
  if (arguments.has("samples") && backend_for(FLAGS_output).interpreter) {
    throw Error(ErrorKind::usage, "--samples is only for .pith files");
  }
}

calibrate::PrecisionBudget precision_budget(const Arguments& arguments,
                                            std::optional<double> min_cosine) {
  const std::span samples = arguments.values("samples");
  calibrate::PrecisionBudget budget = {.samples = {samples.begin(), samples.end()},
                                       .min_cosine = min_cosine};
  if (samples.empty() || !(min_cosine || arguments.has("max-mb"))) {
    throw Error(ErrorKind::usage, "--weights auto needs --samples, and --max-mb or --min-cosine");
  }
  if (arguments.has("max-mb")) {
    if (!(FLAGS_max_mb > 0 && FLAGS_max_mb < 1e9))
      throw Error(ErrorKind::usage, "--max-mb is no size");
    budget.most_bytes = std::llround(FLAGS_max_mb * 1e6);
  }
  return budget;
}

void save_plan(const ConvertReport& conversion, const ConvertOptions& options) {
  if (conversion.weights.empty() && conversion.layers.empty()) {
    throw Error(ErrorKind::usage, "--save-plan has nothing to save, since no weights are rounded");
  }
  Plan plan = {.halves = options.halves};
  // Unless a flag speaks of the weights, they follow their nodes.
  if (options.weights.is_lossy() || !options.weights.named.empty()) {
    for (const WeightReport& tensor : conversion.weights)
      plan.weights.emplace(tensor.name, tensor.precision);
  }
  check_not_overwritten(conversion.source.files, FLAGS_save_plan);
  write_file(FLAGS_save_plan, plan.text(conversion.layers));
}

struct Findings {
  /// They hold what calibration chose.
  ConvertOptions options;
  /// It is absent if the file was wrong, and so was not written.
  std::optional<ConversionReport> written;
  std::optional<calibrate::HalfChoice> halves;
  std::optional<calibrate::PrecisionChoice> precisions;
  std::optional<verify::Verdict> verdict;
  std::optional<Error> failure;
};

void print_text(const Findings& findings) {
  if (findings.written) print_text(*findings.written);
  if (findings.halves) print_text(*findings.halves);
  if (findings.precisions) print_text(*findings.precisions);
  if (findings.written && findings.verdict) print_line("");
  if (findings.verdict) print_text(*findings.verdict);
}

void to_json(Json& json, const Findings& findings) {
  if (findings.written) json = *findings.written;
  if (findings.halves) json["half_floats"] = *findings.halves;
  if (findings.precisions) json["automatic_weights"] = *findings.precisions;
  if (findings.verdict) json["verification"] = *findings.verdict;
  if (const auto& failure = findings.failure) {
    json["error"] = {{"kind", name_of(failure->kind())}, {"message", failure->what()}};
  }
}

/// Adds to a failed verification what became of the output.
Error with_nothing_written(const Error& failure) {
  std::string message = fmt::format("{}\nNo file was written", failure.what());
  if (fs::exists(FLAGS_output)) {
    message += fmt::format(", and the earlier '{}' is untouched", FLAGS_output);
  }
  return Error(failure.kind(), "{}", message + '.');
}

/// The output appears only once a scratch copy has proved right.
ConvertReport convert_verified(const fs::path& source, const ConvertOptions& shown,
                               const verify::Options& checks, Findings& findings) {
  const fs::path destination = FLAGS_output;
  const Backend& backend = backend_for(destination);
  Output output(destination, backend.output);
  const verify::ScratchFolder folder;
  const fs::path trial = folder / fmt::format("model{}", backend.extension);
  ConvertReport conversion = convert(source, trial, shown);
  output.check_not_over(conversion.source.files);
  try {
    findings.verdict = verify::verify(source, trial, checks);
  } catch (const Error& failure) {
    throw with_nothing_written(failure);
  }
  findings.verdict->file = FLAGS_output;
  if (!failure_of(*findings.verdict)) {
    output.copy(trial);
    output.commit();
  }
  return conversion;
}

/// Puts into the conversion's options all that depends on the samples.
void calibrate_as_asked(const Arguments& arguments, verify::Options& checks, Findings& findings) {
  const fs::path source = arguments.operands[0];
  ConvertOptions& options = checks.conversion;
  const std::optional<double> min_cosine = checks.budgets.common.min_cosine;
  std::optional<calibrate::PrecisionBudget> budget;
  if (options.weights.automatic) budget = precision_budget(arguments, min_cosine);

  const std::span given = arguments.values("samples");
  const std::vector<fs::path> samples(given.begin(), given.end());
  if (!samples.empty()) {
    // The weights get most of a shared budget.
    const double share = budget ? 0.25 : 1;
    double cosine = min_cosine ? 1 - share * (1 - *min_cosine) : calibrate::usual_half_cosine;
    if (budget) cosine = std::max(cosine, calibrate::usual_half_cosine);
    findings.halves =
        calibrate::calibrate_halves(source, options, samples, cosine, checks.progress);
    if (!findings.halves && !budget) {
      throw Error(ErrorKind::usage, "--samples needs --weights auto or --activations f16");
    }
    // Generated inputs would have other ranges than those that the scales were chosen for.
    if (findings.halves && checks.inputs.empty()) checks.inputs = samples.front();
  }
  if (budget) {
    findings.precisions = calibrate::choose_precisions(source, options, *budget, checks.progress);
  }
}

ConvertReport convert_as_asked(const Arguments& arguments, Findings& findings) {
  verify::Options checks = verification_options(arguments);
  ConvertOptions& options = checks.conversion = parse_options(arguments);
  check_flags(arguments, options);
  Progress progress;
  checks.progress = [&](const std::string& text) { progress.show(text); };
  ConvertOptions shown = options;
  show_stages(shown, arguments, progress);
  progress.show("reading the model");

  calibrate_as_asked(arguments, checks, findings);
  shown.weights = options.weights;
  shown.halves = options.halves;
  findings.options = options;
  return FLAGS_verify ? convert_verified(arguments.operands[0], shown, checks, findings)
                      : convert(arguments.operands[0], FLAGS_output, shown);
}

}  // namespace

Report convert_command(const Arguments& arguments) {
  // An output without its depfile would pass for up to date, so a bad path must fail first.
  std::optional<Depfile> depfile;
  if (!FLAGS_depfile.empty()) depfile.emplace(FLAGS_depfile, FLAGS_output);
  const size_t threads = thread_count();
  Findings findings;
  ConvertReport conversion = convert_as_asked(arguments, findings);
  for (const std::string& warning : conversion.source.warnings) warn(warning);
  for (const WeightReport& tensor : conversion.weights) {
    if (!tensor.note.empty()) warn(fmt::format("'{}' stays float32: {}", tensor.name, tensor.note));
  }
  if (const auto failure = findings.verdict ? failure_of(*findings.verdict) : std::nullopt) {
    findings.failure = with_nothing_written(*failure);
    return {findings, findings.failure};
  }
  if (!FLAGS_save_plan.empty()) save_plan(conversion, findings.options);
  if (depfile) depfile->commit(sources_of(arguments, conversion));
  findings.written = {std::move(conversion), describe_with_costs(FLAGS_output, threads),
                      FLAGS_hits};
  return findings;
}

}  // namespace pith::cli

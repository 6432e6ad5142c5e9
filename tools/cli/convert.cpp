// `pith convert`.

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "converter/system/output_file.h"
#include "optimizer/errors/suggestions.h"
#include "optimizer/ir/text.h"
#include "tools/cli/calibration.h"
#include "tools/cli/commands.h"
#include "tools/cli/depfile.h"
#include "tools/cli/flags.h"
#include "tools/cli/progress.h"
#include "tools/cli/sources.h"
#include "tools/inspect/model_report.h"
#include "tools/page/page.h"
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
  const auto is_output = [](const std::string& path) {
    return !path.empty() && fs::weakly_canonical(path) == fs::weakly_canonical(FLAGS_output);
  };
  if (is_output(FLAGS_html) || is_output(FLAGS_save_plan)) {
    throw Error(ErrorKind::usage, "--html and --save-plan need other paths than the output's");
  }
  if (arguments.has("max-mb") && !automatic) {
    throw Error(ErrorKind::usage, "--max-mb needs --weights auto");
  }
}

struct Findings {
  /// They hold what calibration chose.
  ConvertOptions options;
  /// It is absent if the file was wrong, and so was not written.
  std::optional<ConversionReport> written;
  Calibration calibration;
  std::optional<verify::Verdict> verdict;
  std::optional<Error> failure;
};

void print_text(const Findings& findings) {
  if (findings.written) print_text(*findings.written);
  print_text(findings.calibration);
  if (findings.written && findings.verdict) print_line("");
  if (findings.verdict) print_text(*findings.verdict);
}

void to_json(Json& json, const Findings& findings) {
  if (findings.written) json = *findings.written;
  add_to_json(json, findings.calibration);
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

ConvertReport convert_as_asked(const Arguments& arguments, Findings& findings) {
  verify::Options checks = verification_options(arguments);
  ConvertOptions& options = checks.conversion = parse_options(arguments);
  check_flags(arguments, options);
  Progress progress;
  checks.progress = [&](const std::string& text) { progress.show(text); };
  ConvertOptions shown = options;
  show_stages(shown, arguments, progress);
  progress.show("reading the model");

  findings.calibration = calibrate_as_asked(arguments, checks);
  shown.weights = options.weights;
  shown.halves = options.halves;
  shown.integers = options.integers;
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
  if (!FLAGS_html.empty()) {
    check_not_overwritten(conversion.source.files, FLAGS_html, "page");
    write_file(FLAGS_html, page_of_conversion(arguments.operands[0], findings.options, threads,
                                              findings.calibration.accuracy()));
  }
  if (depfile) depfile->commit(sources_of(arguments, conversion));
  findings.written = {std::move(conversion), describe_with_costs(FLAGS_output, threads),
                      FLAGS_hits};
  return findings;
}

}  // namespace pith::cli

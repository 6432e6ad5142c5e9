// `pith convert`.

#include <fmt/format.h>
#include <gflags/gflags.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "converter/system/output_file.h"
#include "converter/weights/quantization_config.h"
#include "optimizer/errors/suggestions.h"
#include "optimizer/ir/text.h"
#include "runtime_stub/system/mapped_file.h"
#include "tools/calibrate/mixed_precision.h"
#include "tools/cli/commands.h"
#include "tools/cli/conversion_flags.h"
#include "tools/cli/depfile.h"
#include "tools/cli/flags.h"
#include "tools/cli/progress.h"
#include "tools/cli/verification_flags.h"
#include "tools/report/text_layout.h"
#include "tools/tensors/sessions.h"
#include "tools/verify/scratch.h"
#include "tools/verify/verdict_report.h"

DECLARE_string(plan);
DEFINE_bool(verify, false, "Verifies the file first, and writes none if it is wrong.");
DEFINE_string(samples, "", "PATH: Inputs for --weights auto to measure on. May be repeated.");
DEFINE_double(max_mb, 0, "N: The most millions of bytes that --weights auto may use.");
DEFINE_string(save_plan, "", "PATH: Also writes each weight tensor's width there, for --plan.");

namespace pith::cli {
namespace {

namespace fs = std::filesystem;

std::vector<std::string_view> stages_to_dump(const Invocation& invocation) {
  std::vector<std::string_view> stages = conversion_stages();
  stages.emplace_back("all");
  std::vector<std::string_view> chosen;
  for (const std::string& name : invocation.items("dump-ir")) {
    chosen.push_back(stages[choose("stage", name, stages)]);
  }
  return std::ranges::count(chosen, "all") != 0 ? stages : chosen;
}

/// At once, since a later stage may fail; and out of the way of a JSON report.
void dump(std::string_view stage, const Module& module) {
  std::FILE* const stream = FLAGS_json ? stderr : stdout;
  print_lines(fmt::format("# after {}\n{}\n", stage, print(module)), stream);
  std::fflush(stream);
}

void show_stages(ConvertOptions& options, const Invocation& invocation, Progress& progress) {
  options.optimize.after_stage = [&, dumped = stages_to_dump(invocation)](std::string_view stage,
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
void check_flags(const Invocation& invocation, bool automatic) {
  if (FLAGS_output.empty()) throw Error(ErrorKind::usage, "name the output file with -o OUT.pith");
  const fs::path source = invocation.operand();
  check_not_overwritten({&source, 1}, FLAGS_output);
  check_output_name(FLAGS_output);
  for (const std::string_view flag : verification_flags()) {
    if (invocation.has(flag) && !FLAGS_verify && !(automatic && flag == "min-cosine")) {
      throw Error(ErrorKind::usage, "--{} needs --verify", flag);
    }
  }
  for (const std::string_view flag : {"samples", "max-mb"}) {
    if (invocation.has(flag) && !automatic) {
      throw Error(ErrorKind::usage, "--{} needs --weights auto", flag);
    }
  }
}

verify::PrecisionBudget width_budget(const Invocation& invocation,
                                     std::optional<double> min_cosine) {
  const std::span samples = invocation.values("samples");
  verify::PrecisionBudget budget = {.samples = {samples.begin(), samples.end()},
                                    .min_cosine = min_cosine};
  if (samples.empty() || !(min_cosine || invocation.has("max-mb"))) {
    throw Error(ErrorKind::usage, "--weights auto needs --samples, and --max-mb or --min-cosine");
  }
  if (is_litert(FLAGS_output))
    throw Error(ErrorKind::usage, "--weights auto is only for .pith files");
  if (invocation.has("max-mb")) {
    if (!(FLAGS_max_mb > 0 && FLAGS_max_mb < 1e9))
      throw Error(ErrorKind::usage, "--max-mb is no size");
    budget.most_bytes = std::llround(FLAGS_max_mb * 1e6);
  }
  return budget;
}

void save_plan(const ConvertReport& conversion) {
  if (conversion.weights.empty()) {
    throw Error(ErrorKind::usage, "--save-plan has nothing to save, since no weights are rounded");
  }
  std::map<std::string, Precision> widths;
  for (const WeightReport& tensor : conversion.weights) widths.emplace(tensor.name, tensor.width);
  check_not_overwritten(conversion.source.files, FLAGS_save_plan);
  verify::write_file(FLAGS_save_plan, quantization_config_text(widths));
}

struct Findings {
  /// Nothing if the file was wrong, and so was not written.
  std::optional<ConversionReport> written;
  std::optional<verify::PrecisionChoice> widths;
  std::optional<verify::Verdict> verdict;
};

void print_text(const Findings& findings) {
  if (findings.written) print_text(*findings.written);
  if (findings.widths) print_text(*findings.widths);
  if (findings.written && findings.verdict) print_line("");
  if (findings.verdict) print_text(*findings.verdict);
}

void to_json(Json& json, const Findings& findings) {
  if (findings.written) json = *findings.written;
  if (findings.widths) json["automatic_weights"] = *findings.widths;
  if (findings.verdict) json["verification"] = *findings.verdict;
}

/// The output appears only once a scratch copy has proved right.
ConvertReport convert_verified(const fs::path& source, const ConvertOptions& shown,
                               const verify::Options& checks, Findings& findings) {
  OutputFile output(FLAGS_output);
  const verify::ScratchFolder folder;
  const fs::path trial = folder / fs::path(FLAGS_output).filename();
  ConvertReport conversion = convert(source, trial, shown);
  check_not_overwritten(conversion.source.files, FLAGS_output);
  findings.verdict = verify::verify(source, trial, checks);
  findings.verdict->file = FLAGS_output;
  if (findings.verdict->mismatch().empty()) {
    MappedFile bytes;
    if (const Status status = bytes.map(trial.string().c_str()); !status.ok()) {
      throw Error(ErrorKind::system, "{}", status.message());
    }
    output.write(bytes.bytes());
    output.commit();
  }
  return conversion;
}

ConvertReport convert_as_asked(const Invocation& invocation, Findings& findings) {
  verify::Options checks = verification_options(invocation);
  ConvertOptions& options = checks.conversion = conversion_options(invocation);
  check_flags(invocation, options.weights.automatic);
  Progress progress;
  checks.progress = [&](const std::string& text) { progress.show(text); };
  ConvertOptions shown = options;
  show_stages(shown, invocation, progress);
  progress.show("reading the model");

  if (std::exchange(options.weights.automatic, false)) {
    findings.widths =
        verify::choose_precisions(invocation.operand(), options,
                                  width_budget(invocation, checks.min_cosine), checks.progress);
    options.weights.named = findings.widths->widths();
    shown.weights = options.weights;
  }
  return FLAGS_verify ? convert_verified(invocation.operand(), shown, checks, findings)
                      : convert(invocation.operand(), FLAGS_output, shown);
}

}  // namespace

Report convert_command(const Invocation& invocation) {
  Findings findings;
  ConvertReport conversion = convert_as_asked(invocation, findings);
  for (const std::string& warning : conversion.source.warnings) warn(warning);
  for (const WeightReport& tensor : conversion.weights) {
    if (!tensor.note.empty()) warn(fmt::format("'{}' stays float32: {}", tensor.name, tensor.note));
  }
  if (const auto failure = findings.verdict ? failure_of(*findings.verdict) : std::nullopt) {
    return {std::move(findings), failure};
  }
  if (!FLAGS_save_plan.empty()) save_plan(conversion);
  if (!FLAGS_plan.empty()) conversion.source.files.emplace_back(FLAGS_plan);
  if (!FLAGS_depfile.empty()) write_depfile(FLAGS_depfile, FLAGS_output, conversion.source.files);
  findings.written = {std::move(conversion), describe_file(FLAGS_output), FLAGS_hits};
  return findings;
}

}  // namespace pith::cli

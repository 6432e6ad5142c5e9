// `pith convert`.

#include <fmt/format.h>

#include <algorithm>

#include "optimizer/ir/text.h"
#include "tools/cli/commands.h"
#include "tools/cli/conversion_flags.h"
#include "tools/cli/depfile.h"
#include "tools/cli/flags.h"
#include "tools/cli/loaded_model.h"
#include "tools/cli/progress.h"
#include "tools/cli/spelling.h"

namespace pith::cli {
namespace {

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
  fmt::print(stream, "# after {}\n{}\n", stage, print(module));
  std::fflush(stream);
}

ConvertReport convert_showing_stages(const Invocation& invocation) {
  ConvertOptions options = conversion_options(invocation);
  const std::vector<std::string_view> dumped = stages_to_dump(invocation);
  Progress progress;
  progress.show("reading the model");
  options.optimize.after_stage = [&](std::string_view stage, const Module& module) {
    progress.show("");
    if (std::ranges::count(dumped, stage) != 0) dump(stage, module);
    progress.show(stage == "close" ? "choosing how to store the weights"
                                   : fmt::format("optimizing, past the stage '{}'", stage));
  };
  options.while_writing = [&, shown = uint64_t{0}](uint64_t done, uint64_t total) mutable {
    if (std::exchange(shown, done >> 20) == done >> 20) return;
    progress.show(fmt::format("writing, {} of {} MiB", done >> 20, total >> 20));
  };
  return convert(invocation.operand(), FLAGS_output, options);
}

}  // namespace

Report convert_command(const Invocation& invocation) {
  if (FLAGS_output.empty()) throw Error(ErrorKind::usage, "name the output file with -o OUT.pith");
  ConvertReport conversion = convert_showing_stages(invocation);
  for (const std::string& warning : conversion.source.warnings) warn(warning);
  for (const WeightReport& tensor : conversion.weights) {
    if (!tensor.note.empty()) warn(fmt::format("'{}' stays float32: {}", tensor.name, tensor.note));
  }
  if (!FLAGS_depfile.empty()) write_depfile(FLAGS_depfile, FLAGS_output, conversion.source.files);
  return ConversionReport{std::move(conversion), describe_file(FLAGS_output), FLAGS_hits};
}

}  // namespace pith::cli

// `pith convert`.

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "optimizer/ir/text.h"
#include "tools/cli/commands.h"
#include "tools/cli/conversion_flags.h"
#include "tools/cli/depfile.h"
#include "tools/cli/flags.h"
#include "tools/cli/loaded_model.h"
#include "tools/cli/spelling.h"

namespace pith::cli {
namespace {

/// One line on a terminal, which appears only once a conversion has proved slow.
class Progress {
 public:
  ~Progress() { clear(); }

  void finished(std::string_view stage) {
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
    if (elapsed.count() < 0.5 || isatty(STDERR_FILENO) == 0) return;
    fmt::print(stderr, "{:.1f} s: past the stage '{}'", elapsed.count(), stage);
    shown_ = true;
  }

  void clear() {
    if (std::exchange(shown_, false)) std::fputs("\r\x1b[K", stderr);
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool shown_ = false;
};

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
  options.optimize.after_stage = [&](std::string_view stage, const Module& module) {
    progress.clear();
    if (std::ranges::count(dumped, stage) != 0) dump(stage, module);
    progress.finished(stage);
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
  return ConversionReport{std::move(conversion), describe(load_model(FLAGS_output), FLAGS_output),
                          FLAGS_hits};
}

}  // namespace pith::cli

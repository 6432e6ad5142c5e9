// `pith check`.

#include <fmt/format.h>

#include "converter/system/output_file.h"
#include "tools/check/budgets.h"
#include "tools/cli/commands.h"
#include "tools/cli/flags.h"
#include "tools/cli/progress.h"

namespace pith::cli {
namespace {

namespace fs = std::filesystem;

/// A report file that is opened before the work, so that a wrong path fails at once.
class ExtraReport {
 public:
  ExtraReport(const fs::path& path, std::span<const fs::path> kept) {
    for (const fs::path& file : kept) {
      if (std::error_code missing; !fs::equivalent(path, file, missing)) continue;
      throw Error(ErrorKind::usage, "a report would overwrite the manifest or its '{}'",
                  file.string());
    }
    if (!path.empty()) file_.emplace(path);
  }

  void write(const std::string& text) {
    if (!file_) return;
    file_->write(text);
    file_->commit();
  }

 private:
  std::optional<OutputFile> file_;
};

}  // namespace

Report check_command(const Arguments& arguments) {
  const verify::Options common = verification_options(arguments);
  std::vector<check::Entry> entries = check::read_manifest(arguments.operands[0], thread_count());
  std::vector<fs::path> kept = {arguments.operands[0]};
  for (const check::Entry& entry : entries) kept.insert(kept.end(), {entry.source, entry.output});
  ExtraReport junit(FLAGS_junit, kept);
  ExtraReport summary(FLAGS_summary, kept);

  Progress progress;
  check::Outcomes outcomes;
  for (check::Entry& entry : entries) {
    entry.verification.reference = common.reference;
    entry.verification.progress = [&](const std::string& text) {
      progress.show(fmt::format("{}: {}", entry.name, text));
    };
    entry.verification.progress("converting");
    outcomes.models.push_back(hold_to_budgets(entry));
  }
  junit.write(junit_xml(outcomes));
  summary.write(markdown_summary(outcomes));
  if (outcomes.are_kept()) return outcomes;
  return {outcomes, Error(ErrorKind::failed, "{}", outcomes.tally())};
}

}  // namespace pith::cli

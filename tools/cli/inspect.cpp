// `pith inspect`.

#include <fstream>

#include "optimizer/ir/text.h"
#include "tools/cli/commands.h"
#include "tools/cli/conversion_flags.h"
#include "tools/cli/flags.h"
#include "tools/cli/loaded_model.h"

namespace pith::cli {
namespace {

/// By its identifier; or by its name, so that a damaged one gets the loader's message.
bool is_pith_file(const std::filesystem::path& path) {
  std::string start(8, '\0');
  std::error_code unreadable;
  if (std::filesystem::is_regular_file(path, unreadable)) {
    std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  }
  return start.ends_with("PITH") || path.extension() == ".pith" || is_litert(path);
}

Report inspect_pith(const Invocation& invocation) {
  for (const std::string_view flag : find_command("inspect").flags) {
    if (invocation.has(flag)) throw Error(ErrorKind::usage, "--{} is only for ONNX files", flag);
  }
  return describe_file(invocation.operand());
}

Report inspect_onnx(const Invocation& invocation) {
  const ConvertOptions options = conversion_options(invocation);
  Imported imported = import_source(invocation.operand(), options);
  for (const std::string& warning : imported.report.warnings) warn(warning);
  OnnxModelReport report = {invocation.operand(), std::move(imported.report)};
  if (imported.module != nullptr) {
    prepare_for_writing(*imported.module, options.optimize);
    report.weights = compress_weights(*imported.module, options.weights);
    report.converted_operators = count_operators(*imported.module);
    if (FLAGS_ir) report.ir = print(*imported.module);
  }
  try {
    throw_if_problems(report.source);
  } catch (const Error& problems) {
    return {std::move(report), problems};
  }
  return report;
}

}  // namespace

Report inspect_command(const Invocation& invocation) {
  return is_pith_file(invocation.operand()) ? inspect_pith(invocation) : inspect_onnx(invocation);
}

}  // namespace pith::cli

// `pith verify`.

#include "converter/options/shell_words.h"
#include "tools/cli/commands.h"
#include "tools/cli/conversion_flags.h"
#include "tools/cli/progress.h"
#include "tools/cli/verification_flags.h"
#include "tools/tensors/sessions.h"
#include "tools/verify/verdict_report.h"

namespace pith::cli {
namespace {

ConvertOptions recorded_options(const std::filesystem::path& source, const std::string& file) {
  const PithModelReport model = describe_file(file);
  try {
    return options_from_words(shell_words(model.converter_options), source.parent_path());
  } catch (const Error& error) {
    throw Error(ErrorKind::unsupported, "cannot repeat how pith {} converted '{}': {}",
                model.converter_version, file, error.what());
  }
}

}  // namespace

Report verify_command(const Invocation& invocation) {
  verify::Options options = verification_options(invocation);
  options.overrides = conversion_options(invocation).import;
  if (invocation.operand(1).ends_with(".onnx")) {
    throw Error(ErrorKind::usage, "the ONNX model comes first, and then the converted file");
  }
  options.conversion = recorded_options(invocation.operand(0), invocation.operand(1));
  ImportOptions& import = options.conversion.import;
  if (invocation.has("prepend")) import.prepended = options.overrides.prepended;
  if (invocation.has("append")) import.appended = options.overrides.appended;
  for (const auto* parts : {&import.prepended, &import.appended}) {
    for (const std::filesystem::path& part : *parts) {
      if (std::filesystem::exists(part)) continue;
      throw Error(ErrorKind::invalid, "{} was joined on, and is not there; give its path with {}",
                  part.string(), parts == &import.appended ? "--append" : "--prepend");
    }
  }
  Progress progress;
  options.progress = [&](const std::string& text) { progress.show(text); };
  const verify::Verdict verdict =
      verify::verify(invocation.operand(0), invocation.operand(1), options);
  return {verdict, failure_of(verdict)};
}

}  // namespace pith::cli

// `pith verify`.

#include "tools/verify/verify.h"

#include "tools/cli/commands.h"
#include "tools/cli/flags.h"
#include "tools/cli/progress.h"

namespace pith::cli {
namespace {

ConvertOptions recorded_options(const std::filesystem::path& source, const std::string& file) {
  const StoredModel model = describe_file(file);
  try {
    return parse_options(shell_words(model.converter_options), source.parent_path());
  } catch (const Error& error) {
    throw Error(ErrorKind::unsupported, "cannot repeat how pith {} converted '{}': {}",
                model.converter_version, file, error.what());
  }
}

}  // namespace

Report verify_command(const Arguments& arguments) {
  verify::Options options = verification_options(arguments);
  options.overrides = parse_options(arguments).import;
  if (arguments.operands[1].ends_with(".onnx")) {
    throw Error(ErrorKind::usage, "the ONNX model comes first, and then the converted file");
  }
  options.conversion = recorded_options(arguments.operands[0], arguments.operands[1]);
  ImportOptions& import = options.conversion.import;
  if (arguments.has("prepend")) import.prepended = options.overrides.prepended;
  if (arguments.has("append")) import.appended = options.overrides.appended;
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
      verify::verify(arguments.operands[0], arguments.operands[1], options);
  return {verdict, failure_of(verdict)};
}

}  // namespace pith::cli

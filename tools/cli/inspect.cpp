// `pith inspect`.

#include <cerrno>
#include <cstdio>
#include <fstream>

#include "converter/pith/writer.h"
#include "converter/system/output_file.h"
#include "optimizer/ir/interface.h"
#include "optimizer/ir/text.h"
#include "runtime_stub/api/handles.h"
#include "tools/cli/commands.h"
#include "tools/cli/contents/size_needs.h"
#include "tools/cli/conversion_flags.h"
#include "tools/cli/flags.h"
#include "tools/page/page.h"
#include "tools/tensors/sessions.h"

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

/// Refuses the path of a file that the model is read from, however it is spelled.
void write_page(const PageSubject& subject, std::span<const std::filesystem::path> sources) {
  check_not_overwritten(sources, FLAGS_html, "page");
  OutputFile file(FLAGS_html);
  const std::string text = page_text(subject);
  file.write(std::as_bytes(std::span(text)));
  file.commit();
}

/// By way of a file that has no name, so that the weights need not fit in memory.
Model write_and_load(const Module& module, const FileInfo& info) {
  const auto check = [](bool succeeded) {
    if (succeeded) return;
    throw std::system_error(errno, std::generic_category(), "cannot write a temporary file");
  };
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::tmpfile());
  check(file != nullptr);
  uint64_t length = 0;
  write_pith(module, info, [&](std::span<const std::byte> bytes) {
    check(bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file.get()) == 1);
    length += bytes.size();
  });
  check(std::fflush(file.get()) == 0);
  Result<Model> model = Model::load(fileno(file.get()), 0, length);
  require(model, "cannot load the converted model");
  return *std::move(model);
}

/// From as much of a loaded model as that takes, so that no weights are written.
std::vector<DemandReport> demands_of(const Module& module) {
  runtime::LoadedModel model;
  for (const Module::Input& input : module.inputs) {
    const Type type = pith::input_type(module, model.inputs.size());
    model.inputs.push_back({.name = input.name.c_str()});
    for (const Size size : type.shape.value_or(std::vector<Size>())) {
      model.inputs.back().least_sizes.push_back(0);
      model.inputs.back().size_names.push_back(name_of(size).empty() ? "" : name_of(size).data());
    }
  }
  const std::vector<ShapeConstraint> demands = find_constraints(module);
  for (const auto& [program, origin] : demands) model.demands.push_back({program, origin.c_str()});
  return describe_demands(model);
}

Report inspect_pith(const Invocation& invocation) {
  const std::filesystem::path path = invocation.operand();
  const bool wants_page = invocation.has("html");
  for (const std::string_view flag : find_command("inspect").flags) {
    const bool is_for_page = wants_page && (flag == "html" || flag == "dim" || flag == "shape");
    if (invocation.has(flag) && !is_for_page) {
      throw Error(ErrorKind::usage, "--{} is only for ONNX files", flag);
    }
  }
  if (!wants_page) return describe_file(path);
  if (is_litert(path)) throw Error(ErrorKind::usage, "--html is only for ONNX and .pith files");
  const Model model = load_model(path);
  const Example example = choose_example(*model.get(), conversion_options(invocation).import);
  write_page({path.filename(), *model.get(), example}, {&path, 1});
  return describe(model, path);
}

Report inspect_onnx(const Invocation& invocation) {
  ConvertOptions options = conversion_options(invocation);
  std::vector<std::pair<std::string_view, int64_t>> stages;
  options.optimize.after_stage = [&](std::string_view stage, const Module& module) {
    stages.emplace_back(stage, 0);
    for (const auto& [name, count] : count_operators(module)) stages.back().second += count;
  };
  Imported imported = import_source(invocation.operand(), options);
  for (const std::string& warning : imported.report.warnings) warn(warning);
  OnnxModelReport report = {invocation.operand(), std::move(imported.report)};
  if (imported.module != nullptr) {
    Module& module = *imported.module;
    if (module.states.empty()) report.likely_states = likely_states(module);
    const RuleHits hits = prepare_for_writing(module, options.optimize);
    report.weights = compress_weights(module, options.weights);
    report.converted_operators = count_operators(module);
    if (FLAGS_ir) report.ir = print(module);
    report.demands = demands_of(module);
    if (invocation.has("html")) {
      const Model model = write_and_load(module, {canonical_text(options), report.source.labels});
      const ConversionRecord record = {report.source, module, hits, stages};
      const std::filesystem::path path = report.path;
      write_page({path.filename(), *model.get(), choose_example(*model.get()), &record},
                 report.source.files);
    }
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

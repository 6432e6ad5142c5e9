#include "tools/verify/source_model.h"

#include <algorithm>

#include "converter/onnx/string_numbering.h"
#include "converter/onnx/value_override.h"

namespace pith::verify {
namespace {

bool has_further_parts(const ImportOptions& options) {
  return !options.prepended.empty() || !options.appended.empty() || !options.images.empty();
}

/// Imports the inputs alone, since the nodes may not import without the values.
NamedValues set_inputs(const std::filesystem::path& path, const ImportOptions& options) {
  const Submodel whole(path);
  const std::vector<std::string>& names = whole.signature().inputs;
  ImportOptions sizes = {.shapes = options.shapes};
  std::erase_if(sizes.shapes,
                [&](const auto& given) { return std::ranges::count(names, given.first) == 0; });
  if (!has_further_parts(options) && options.from.empty()) sizes.dimensions = options.dimensions;
  const Imported bare = whole.numbered().part({names.begin(), names.end()}).import(sizes);
  throw_if_problems(bare.report);

  NamedValues constants;
  for (const Value* input : bare.module->body().arguments()) {
    const std::string& name = bare.module->inputs[input->index()].name;
    const auto text = options.values.find(name);
    if (text == options.values.end()) continue;
    constants[name] = {.name = name, .tensors = {value_override(name, input->type, text->second)}};
  }
  return constants;
}

}  // namespace

SourceModel::SourceModel(const std::filesystem::path& path, const ConvertOptions& conversion)
    : Imported(import_source(
          path, {conversion.import, {.math = conversion.optimize.math}, conversion.weights})),
      path(path),
      options(conversion.import) {
  throw_if_problems(report);
  if (!options.values.empty()) constants = set_inputs(path, with_indices(options, report.labels));
}

Submodel SourceModel::as_onnx(const NamedValues& feed) const {
  if (has_further_parts(options)) {
    throw Error(ErrorKind::unsupported,
                "--prepend, --append or --image made the file more than the ONNX model");
  }
  Submodel whole(path);
  if (options.from.empty() && options.to.empty()) return whole;
  NamedValues cut_off = feed;
  std::erase_if(
      cut_off, [&](const auto& each) { return std::ranges::count(options.from, each.first) == 0; });
  Names strings;
  for (const auto& [name, labels] : report.labels.inputs) strings.insert(name);
  return whole.part({module->output_names.begin(), module->output_names.end()}, cut_off)
      .with_strings(strings);
}

}  // namespace pith::verify

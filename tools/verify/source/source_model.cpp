#include "tools/verify/source/source_model.h"

#include <algorithm>

#include "converter/onnx/string_numbering.h"
#include "converter/onnx/value_override.h"
#include "converter/system/contents.h"

namespace pith::verify {
namespace {

/// Imports the inputs alone, since the nodes may not import without the values.
NamedValues set_inputs(const std::filesystem::path& path, const ImportOptions& options) {
  const Submodel whole(path);
  const std::vector<std::string>& names = whole.signature().inputs;
  ImportOptions sizes = {.shapes = options.shapes};
  std::erase_if(sizes.shapes,
                [&](const auto& given) { return std::ranges::count(names, given.first) == 0; });
  const bool is_alone = options.prepended.empty() && options.appended.empty();
  if (is_alone && options.from.empty()) sizes.dimensions = options.dimensions;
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

SourceModel::SourceModel(const std::filesystem::path& path, const ConvertOptions& conversion,
                         Positions positions)
    : Imported(
          import_source(path, {.import = conversion.import,
                               .optimize = {.math = conversion.optimize.math},
                               .weights = conversion.weights,
                               .integers = {.is_calibrated = conversion.integers.is_calibrated},
                               .states = conversion.states,
                               .steps = conversion.steps})),
      path(path),
      options(conversion.import),
      steps(conversion.steps),
      made(path, conversion) {
  throw_if_problems(report);
  // Several of these may map one source.
  release_mapped_pages();
  if (steps.last_position && positions == Positions::as_in_file) {
    sliced = slice_last_position(*module);
  }
  if (options.values.empty()) return;
  for (const std::filesystem::path& part : parts()) {
    constants.merge(set_inputs(part, with_indices(options, report.labels)));
  }
}

std::vector<std::filesystem::path> SourceModel::parts() const {
  std::vector<std::filesystem::path> files = options.prepended;
  files.push_back(path);
  files.insert(files.end(), options.appended.begin(), options.appended.end());
  return files;
}

ImportOptions without_overrides(const ImportOptions& options) {
  return {.freeze_defaults = options.freeze_defaults, .fold_budget = options.fold_budget};
}

}  // namespace pith::verify

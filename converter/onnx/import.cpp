#include "converter/onnx/import.h"

#include <fmt/format.h>

#include "converter/onnx/declared_type.h"
#include "converter/onnx/dispatch.h"
#include "converter/onnx/graph_import.h"
#include "converter/onnx/model_inputs.h"

namespace pith {
namespace {

void count_operators(const onnx::GraphProto& graph, std::map<std::string, int64_t>& counts) {
  for (const onnx::NodeProto& node : graph.node()) {
    if (std::string name = operator_name(node); name != "Constant") ++counts[std::move(name)];
    for (const auto& [attribute, subgraph] : subgraphs_of(node)) count_operators(*subgraph, counts);
  }
}

ImportReport describe_source(ModelFile& file, const Frame& frame) {
  const onnx::GraphProto& graph = file.proto().graph();
  ImportReport report = {.files = file.tensors().files(), .bytes = file.tensors().file_bytes()};
  for (const onnx::ValueInfoProto* input : true_inputs(file.proto())) {
    report.inputs.push_back({input->name(), describe(input->type())});
  }
  for (const onnx::ValueInfoProto& output : graph.output()) {
    report.outputs.push_back({output.name(), describe(output.type())});
  }
  for (const auto& [domain, version] : frame.opsets) report.opsets.emplace(domain, version);
  count_operators(graph, report.operators);
  return report;
}

std::vector<std::pair<std::string, std::string>> metadata_of(const onnx::ModelProto& model) {
  std::vector<std::pair<std::string, std::string>> metadata;
  for (const auto& entry : model.metadata_props())
    metadata.emplace_back(entry.key(), entry.value());
  const std::pair<std::string, std::string> fields[] = {
      {"onnx.producer_name", model.producer_name()},
      {"onnx.producer_version", model.producer_version()},
      {"onnx.domain", model.domain()},
      {"onnx.model_version",
       model.model_version() != 0 ? std::to_string(model.model_version()) : ""},
      {"onnx.doc_string", model.doc_string()},
  };
  for (const auto& field : fields) {
    if (!field.second.empty()) metadata.push_back(field);
  }
  return metadata;
}

void yield_outputs(ModelImport& model, Module& module, const Values& results) {
  const onnx::GraphProto& graph = model.file.proto().graph();
  if (results.empty()) throw Error(ErrorKind::invalid, "the model has no outputs");
  for (int index = 0; index < graph.output_size(); ++index) {
    const onnx::ValueInfoProto& output = graph.output(index);
    if (results[index] == nullptr) throw Error(ErrorKind::invalid, "output {} has no name", index);
    const Type& type = results[index]->type;
    const std::optional<Type> hint = hinted_type(output.type(), module.sizes());
    if (hint && hint->element != type.element) {
      model.diagnostics.warn(fmt::format("output {:?}", output.name()),
                             fmt::format("it is declared as {}, but the graph computes {}",
                                         describe(output.type()), to_string(type)));
    }
    module.output_names.push_back(output.name());
  }
  Builder(module.body()).yield(results);
}

/// Leaves the module unfinished if there are problems.
void import_main_graph(ModelImport& model, const Frame& frame, Module& module) {
  const onnx::GraphProto& graph = model.file.proto().graph();
  ConverterScope scope(frame);
  define_inputs(model, module, scope);
  try {
    model.functions.check_inlining(graph, model.outlines);
    Site site;
    yield_outputs(model, module,
                  GraphImport(model, scope, site, module.body()).import_graph(graph));
  } catch (const Error& error) {
    model.diagnostics.report("the main graph", error);
  } catch (const Poisoned&) {
    if (!model.diagnostics.has_problems()) throw std::logic_error("a problem went unreported");
  }
}

}  // namespace

Imported import_onnx(const std::filesystem::path& path, const ImportOptions& options) {
  ModelFile file(path);
  return import_onnx(file, options);
}

Imported import_onnx(ModelFile& file, const ImportOptions& options) {
  const Frame frame = {with_opsets({}, file.proto().opset_import())};
  ModelImport model = {file, options, LocalFunctions(file.proto())};
  auto module = std::make_unique<Module>();
  module->fold_budget = options.fold_budget;
  module->metadata = metadata_of(file.proto());
  import_main_graph(model, frame, *module);

  Imported imported = {.report = describe_source(file, frame)};
  model.diagnostics.add_to(imported.report);
  if (imported.report.problems.empty()) imported.module = std::move(module);
  return imported;
}

}  // namespace pith

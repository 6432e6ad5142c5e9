#include "converter/onnx/import.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "converter/onnx/composition.h"
#include "converter/onnx/cut.h"
#include "converter/onnx/declared_type.h"
#include "converter/onnx/dispatch.h"
#include "converter/onnx/graph_import.h"
#include "converter/onnx/model_inputs.h"
#include "converter/onnx/string_numbering.h"
#include "optimizer/ir/formula.h"

namespace pith {
namespace {

void count_operators(const onnx::GraphProto& graph, std::map<std::string, int64_t>& counts) {
  for (const onnx::NodeProto& node : graph.node()) {
    if (std::string name = operator_name(node); name != "Constant") ++counts[std::move(name)];
    for (const auto& [attribute, subgraph] : subgraphs_of(node)) count_operators(*subgraph, counts);
  }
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

void check_outputs(ModelImport& model, Module& module, const Values& results) {
  const onnx::GraphProto& graph = model.file.proto().graph();
  if (results.empty()) throw Error(ErrorKind::invalid, "the model has no outputs");
  for (int index = 0; index < graph.output_size(); ++index) {
    const onnx::ValueInfoProto& output = graph.output(index);
    if (results[index] == nullptr) throw Error(ErrorKind::invalid, "output {} has no name", index);
    const Type& type = results[index]->type;
    const std::optional<Type> hint = hinted_type(output.type(), module.sizes());
    const bool is_strings = output.type().tensor_type().elem_type() == onnx::TensorProto::STRING;
    if (is_strings || (hint && hint->element != type.element)) {
      model.diagnostics.warn(fmt::format("output {:?}", output.name()),
                             fmt::format("it is declared as {}, but the graph computes {}",
                                         describe(output.type()), to_string(type)));
    }
  }
}

/// The C API would end each of these texts at its first zero.
void refuse_zeros(ImportReport& report, const Module& module) {
  const auto check = [&](std::string_view text, std::string_view noun, std::string_view kind,
                         const std::string& owner) {
    if (text.find('\0') == std::string_view::npos) return;
    report.problems.push_back(
        {ErrorKind::unsupported, fmt::format("{} {:?}", kind, owner),
         fmt::format("{} holds a NUL character, at which an app would cut it. Rename it", noun)});
  };
  const auto check_port = [&](std::string_view kind, const PortDescription& port) {
    check(port.name, "the name", kind, port.name);
    if (!port.labels) return;
    for (const std::string& text : port.labels->texts) {
      check(text, fmt::format("the label {:?}", text), kind, port.name);
    }
  };
  for (const PortDescription& port : report.inputs) {
    check_port("input", port);
    check(port.type, "the name of a size", "input", port.name);
  }
  for (const PortDescription& port : report.outputs) check_port("output", port);
  for (const auto& [key, value] : module.metadata) check(key, "the key", "metadata", key);
}

/// What a model says of itself, before its strings are numbered.
struct Declarations {
  explicit Declarations(const onnx::ModelProto& model) {
    for (const auto* ports : {&model.graph().input(), &model.graph().output()}) {
      for (const onnx::ValueInfoProto& port : *ports) types.emplace(&port, describe(port.type()));
    }
    opsets = with_opsets({}, model.opset_import());
    count_operators(model.graph(), operators);
  }

  std::unordered_map<const onnx::ValueInfoProto*, std::string> types;
  std::map<std::string_view, int64_t> opsets;
  std::map<std::string, int64_t> operators;
};

/// One of the models that are joined. Most often it is the only one.
struct Stage {
  Stage(ModelFile& file, const ImportOptions& given)
      : declared(file.proto()),
        numbering(number_strings(file.proto())),
        options(with_indices(given, numbering.labels)),
        frame{with_opsets({}, file.proto().opset_import())},
        model{file, options, numbering.refusals, LocalFunctions(file.proto())},
        scope(frame) {}

  const onnx::GraphProto& graph() const { return model.file.proto().graph(); }

  Composition::Stage ports() const {
    Composition::Stage ports = {model.file.tensors().files().front().filename().string()};
    for (const auto* input : inputs) ports.inputs.push_back(input->name());
    for (const auto& output : graph().output()) ports.outputs.push_back(output.name());
    return ports;
  }

  /// Leaves no results if there are problems.
  void import_into(Module& module) {
    define_inputs(model, module, scope);
    try {
      model.functions.check_inlining(graph(), model.topologies);
      Site site;
      Values found = GraphImport(model, scope, site, module.body()).import_graph(graph());
      check_outputs(model, module, found);
      results = std::move(found);
    } catch (const Error& error) {
      model.diagnostics.report("the main graph", error);
    } catch (const Poisoned&) {
      if (!model.diagnostics.has_problems() && !has_poisoned_input) {
        throw std::logic_error("a problem went unreported");
      }
    }
  }

  void add_to(ImportReport& report) const {
    std::ranges::copy(model.file.tensors().files(), std::back_inserter(report.files));
    report.bytes += model.file.tensors().file_bytes();
    for (const auto& [domain, version] : declared.opsets) report.opsets.emplace(domain, version);
    for (const auto& [name, count] : declared.operators) report.operators[name] += count;
    for (const std::string& name : numbering.open_outputs) {
      report.problems.push_back({ErrorKind::unsupported, fmt::format("output {:?}", name),
                                 "string tensors that come from an input can only feed an encoder. "
                                 "Keep text processing outside the model"});
    }
    model.diagnostics.add_to(report);
  }

  const Declarations declared;
  const Numbering numbering;
  const ImportOptions options;
  const Frame frame;
  ModelImport model;
  ConverterScope scope;
  const std::vector<const onnx::ValueInfoProto*> inputs = true_inputs(model.file.proto());
  Values results;
  bool has_poisoned_input = false;
};

class JoinedImport {
 public:
  JoinedImport(ModelFile& file, const ImportOptions& options) : main_(options.prepended.size()) {
    for (const auto& path : options.prepended)
      stages_.emplace_back(others_.emplace_back(path), options);
    stages_.emplace_back(file, options);
    for (const auto& path : options.appended)
      stages_.emplace_back(others_.emplace_back(path), options);
    for (const Stage& stage : stages_) ports_.push_back(stage.ports());
    module_->fold_budget = options.fold_budget;
    module_->metadata = metadata_of(file.proto());
  }

  Imported run() && {
    const ImportOptions& options = stages_[main_].model.options;
    const Composition composition(ports_, main_, options.wires);
    std::vector<const onnx::ValueInfoProto*> inputs;
    for (const auto [stage, index] : composition.inputs)
      inputs.push_back(stages_[stage].inputs[index]);
    check_overrides(inputs, options);
    for (size_t stage = 0; stage < stages_.size(); ++stage) {
      for (const Composition::Link& link : composition.links) {
        if (link.input.stage == stage) connect(link);
      }
      stages_[stage].import_into(*module_);
    }

    Imported imported = {.report = describe_source(composition)};
    refuse_zeros(imported.report, *module_);
    if (!imported.report.problems.empty()) return imported;
    Values results;
    for (const auto [stage, index] : composition.outputs) {
      results.push_back(stages_[stage].results[index]);
      module_->output_names.push_back(ports_[stage].outputs[index]);
    }
    Builder(module_->body()).yield(results);
    imported.module = std::move(module_);
    return imported;
  }

 private:
  /// Returns null after a problem.
  Value* source_of(const Composition::Link& link) const {
    const auto [stage, index] = link.source;
    if (!link.is_output) return stages_[stage].scope.find(ports_[stage].inputs[index])->value;
    return stages_[stage].results.empty() ? nullptr : stages_[stage].results[index];
  }

  const Labels* labels_of(Composition::Port port, bool is_output) const {
    const PortLabels& labels = stages_[port.stage].numbering.labels;
    const Composition::Stage& ports = ports_[port.stage];
    return is_output ? labels.of_output(ports.outputs[port.index])
                     : labels.of_input(ports.inputs[port.index]);
  }

  /// Each stage numbers its strings in its own way.
  Value* renumbered(Value* value, const Composition::Link& link) const {
    const Labels* given = labels_of(link.source, link.is_output);
    const Labels* wanted = labels_of(link.input, false);
    if (value == nullptr || (given == nullptr && wanted == nullptr)) return value;
    const bool are_strings = given != nullptr && wanted != nullptr && given->kind == wanted->kind;
    if (are_strings && *given == *wanted) return value;
    if (!are_strings || !link.is_output) {
      throw Error(ErrorKind::usage,
                  "the input {:?} of '{}' does not take the {} that '{}' gives it",
                  ports_[link.input.stage].inputs[link.input.index], ports_[link.input.stage].name,
                  given != nullptr ? "labels" : "numbers", ports_[link.source.stage].name);
    }
    Builder builder(module_->body());
    const Formula indices(builder, *value);
    const Constant table = wanted->indices_of(given->texts, {std::ssize(given->texts)});
    return &indices.constant(table).gather(indices).value();
  }

  void connect(const Composition::Link& link) {
    const onnx::ValueInfoProto& input = *stages_[link.input.stage].inputs[link.input.index];
    Value* const value = renumbered(source_of(link), link);
    const std::optional<Type> wanted = hinted_type(input.type(), module_->sizes());
    if (value != nullptr && wanted && !compatible(*wanted, value->type)) {
      const Composition::Stage& giver = ports_[link.source.stage];
      throw Error(ErrorKind::usage,
                  "the input {:?} of '{}' is {}, but '{}' gives it {}, as {:?}. "
                  "--wire OUTPUT=INPUT says which output feeds an input",
                  input.name(), ports_[link.input.stage].name, describe(input.type()), giver.name,
                  to_string(value->type),
                  (link.is_output ? giver.outputs : giver.inputs)[link.source.index]);
    }
    Stage& stage = stages_[link.input.stage];
    stage.scope.define(input.name(), {.value = value, .poisoned = value == nullptr});
    stage.has_poisoned_input |= value == nullptr;
  }

  ImportReport describe_source(const Composition& composition) const {
    ImportReport report;
    for (const Composition::Port port : composition.inputs) {
      const Stage& stage = stages_[port.stage];
      const onnx::ValueInfoProto* input = stage.inputs[port.index];
      report.inputs.push_back({input->name(), stage.declared.types.at(input)});
      if (const Labels* labels = stage.numbering.labels.of_input(input->name())) {
        report.labels.inputs.emplace(input->name(), *labels);
        report.inputs.back().labels = *labels;
      }
    }
    for (const auto [stage, index] : composition.outputs) {
      const onnx::ValueInfoProto& output = stages_[stage].graph().output(static_cast<int>(index));
      report.outputs.push_back({output.name(), stages_[stage].declared.types.at(&output)});
      if (const Labels* labels = labels_of({stage, index}, true)) {
        report.labels.outputs.emplace(output.name(), *labels);
        report.outputs.back().labels = *labels;
      }
    }
    stages_[main_].add_to(report);
    for (size_t stage = 0; stage < stages_.size(); ++stage) {
      if (stage == main_) continue;
      const size_t earlier = report.problems.size();
      stages_[stage].add_to(report);
      for (Problem& problem : std::span(report.problems).subspan(earlier)) {
        problem.where = fmt::format("{} > {}", ports_[stage].name, problem.where);
      }
    }
    return report;
  }

  size_t main_;
  std::deque<ModelFile> others_;
  std::deque<Stage> stages_;
  std::vector<Composition::Stage> ports_;
  std::unique_ptr<Module> module_ = std::make_unique<Module>();
};

}  // namespace

Imported import_onnx(const std::filesystem::path& path, const ImportOptions& options) {
  ModelFile file(path);
  return import_onnx(file, options);
}

Imported import_onnx(ModelFile& file, const ImportOptions& options) {
  cut_model(file, options);
  return JoinedImport(file, options).run();
}

}  // namespace pith

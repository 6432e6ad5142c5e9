#include "tools/verify/reference.h"

#include "converter/pith/backend.h"

namespace pith::verify {
namespace {

/// ONNX Runtime needs the types of a cut's inputs, and each feed has those.
class CutRunner final : public Runner {
 public:
  explicit CutRunner(const SourceModel& model) : model_(model) {}

  NamedValues run(const NamedValues& feed) override {
    const std::unique_ptr<Runner> runner = onnx_runtime_runner(model_.as_onnx(feed));
    runner->timeout = timeout;
    return runner->run(feed);
  }

 private:
  const SourceModel& model_;
};

std::unique_ptr<Runner> load_in_onnx_runtime(const SourceModel& model) {
  if (!onnx_runtime_version()) {
    throw Error(ErrorKind::system, "ONNX Runtime is not installed (`pip install onnxruntime`)");
  }
  const Submodel onnx = model.as_onnx({});
  try {
    if (!model.options.from.empty()) return std::make_unique<CutRunner>(model);
    return onnx_runtime_runner(onnx);
  } catch (const Error& error) {
    throw Error(ErrorKind::unsupported, "ONNX Runtime {} cannot load the model: {}",
                *onnx_runtime_version(), error.what());
  }
}

}  // namespace

std::unique_ptr<PithRunner> unoptimized_runner(Module& imported) {
  prepare_for_writing(imported, {.disabled = {"all"}});
  return std::make_unique<PithRunner>(imported);
}

Runner& Reference::runner() {
  if (runner_ == nullptr && kind_ != ReferenceKind::unoptimized) {
    try {
      runner_ = load_in_onnx_runtime(model_);
      kind_ = ReferenceKind::onnx_runtime;
    } catch (const Error& error) {
      if (kind_ || error.kind() == ErrorKind::usage) throw;
      fallback_reason_ = error.what();
      kind_ = ReferenceKind::unoptimized;
    }
  }
  if (runner_ == nullptr) runner_ = unoptimized_runner(*model_.module->clone());
  return *runner_;
}

std::unique_ptr<Runner> Reference::runner_of(const Submodel& part) {
  if (kind() == ReferenceKind::onnx_runtime) return onnx_runtime_runner(part);
  const Imported imported = part.import(without_overrides(model_.options));
  throw_if_problems(imported.report);
  return unoptimized_runner(*imported.module);
}

ReferenceKind Reference::kind() {
  runner();
  return *kind_;
}

std::string Reference::name() {
  return kind() == ReferenceKind::onnx_runtime ? "ONNX Runtime " + *onnx_runtime_version()
                                               : "Pith's unoptimized graph";
}

ImportOptions without_overrides(const ImportOptions& options) {
  return {.freeze_defaults = options.freeze_defaults, .fold_budget = options.fold_budget};
}

}  // namespace pith::verify

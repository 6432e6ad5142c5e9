// The runtime whose answers count as right.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "tools/verify/runner.h"
#include "tools/verify/source_model.h"

namespace pith::verify {

enum class ReferenceKind : uint8_t { recorded, onnx_runtime, unoptimized };

/// Changes the module.
std::unique_ptr<PithRunner> unoptimized_runner(Module& imported);

/// Is loaded on first use, since recorded outputs may make it needless.
class Reference {
 public:
  /// `model` must outlive this. Unless a kind is `demanded`, the unoptimized graph stands in where
  /// ONNX Runtime is missing or cannot load the model.
  Reference(const SourceModel& model, std::optional<ReferenceKind> demanded)
      : model_(model), kind_(demanded) {}

  /// Of the whole model, whose inputs include those that `--set` has made constants.
  Runner& runner();
  /// Of the same kind.
  std::unique_ptr<Runner> runner_of(const Submodel& part);

  ReferenceKind kind();
  /// As "ONNX Runtime 1.24.2".
  std::string name();
  /// Why it is not ONNX Runtime, if that was wanted.
  const std::string& fallback_reason() const { return fallback_reason_; }

 private:
  const SourceModel& model_;
  std::optional<ReferenceKind> kind_;
  std::unique_ptr<Runner> runner_;
  std::string fallback_reason_;
};

/// Those that also apply to a part of a model whose overrides are written into it.
ImportOptions without_overrides(const ImportOptions& options);

}  // namespace pith::verify

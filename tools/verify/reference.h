// The runtime whose answers count as right.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "tools/verify/runner.h"
#include "tools/verify/source_model.h"

namespace pith::verify {

enum class ReferenceKind : uint8_t { recorded, onnx_runtime, unoptimized };

/// Prepares the module for writing, in place.
std::unique_ptr<PithRunner> unoptimized_runner(Module& imported);

/// It is loaded on first use, since recorded outputs may make it needless.
class Reference {
 public:
  /// `model` must outlive this. Unless a kind is `demanded`, the unoptimized graph stands in where
  /// ONNX Runtime is missing or cannot load the model.
  Reference(const SourceModel& model, std::optional<ReferenceKind> demanded)
      : model_(model), kind_(demanded) {}

  /// Runs the whole model, whose inputs include those that `--set` has made constants.
  Runner& runner();
  /// Returns a runner of the same kind for a submodel.
  std::unique_ptr<Runner> runner_of(const Submodel& part);

  ReferenceKind kind();
  /// Returns a name such as "ONNX Runtime 1.24.2".
  std::string name();
  /// Returns why it is not ONNX Runtime, if that was wanted.
  const std::string& fallback_reason() const { return fallback_reason_; }

 private:
  const SourceModel& model_;
  std::optional<ReferenceKind> kind_;
  std::unique_ptr<Runner> runner_;
  std::string fallback_reason_;
};

/// Returns the options that still apply to a submodel whose overrides are written into it.
ImportOptions without_overrides(const ImportOptions& options);

}  // namespace pith::verify

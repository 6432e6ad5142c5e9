// The runtime whose answers count as right.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "tools/verify/runtimes/runner.h"
#include "tools/verify/source/stages.h"

namespace pith::verify {

enum class ReferenceKind : uint8_t { recorded, onnx_runtime, unoptimized };

/// ONNX Runtime is missing, or cannot load the model.
struct NoReference : Error {
  explicit NoReference(const Error& cause) : Error(cause) {}
};

/// Runs the whole source, whose inputs include those that `--set` has made constants. It loads on
/// first use, since recorded outputs may make it needless, and may then throw a `NoReference`.
class Reference final : public Runner {
 public:
  /// `source` must outlive this.
  Reference(const SourceModel& source, ReferenceKind kind);

  NamedValues run(const NamedValues& feed) override;
  /// ONNX Runtime's is empty until it has been loaded.
  std::string name() const override { return name_; }
  ReferenceKind kind() const { return kind_; }

  /// Returns a runner of the same kind for a submodel.
  std::unique_ptr<Runner> runner_of(const Submodel& part);

 private:
  const SourceModel& source_;
  ReferenceKind kind_;
  std::string name_;
  std::optional<Stages> stages_;
  /// The key is a stage. The unoptimized graph is all stages in one.
  std::map<size_t, std::unique_ptr<Runner>> runners_;
};

}  // namespace pith::verify

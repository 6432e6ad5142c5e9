// A model that is loaded into some runtime, behind one interface.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <pith/pith.hpp>
#include <string>
#include <vector>

#include "converter/convert.h"
#include "converter/onnx/submodel.h"
#include "converter/pith/loading.h"

namespace pith::verify {

/// A run ended without an answer, for a reason that lies in the model or its inputs.
struct RunFailure : Error {
  explicit RunFailure(std::string_view cause);
};

struct Timeout : RunFailure {
  explicit Timeout(std::chrono::seconds timeout);
};

class Runner {
 public:
  virtual ~Runner() = default;

  /// Takes from `feed` the values that are named as its inputs, and returns all its outputs.
  /// Throws a `RunFailure`, or another `Error`.
  virtual NamedValues run(const NamedValues& feed) = 0;

  /// It serves only to end an endless loop.
  std::chrono::seconds timeout{600};

 protected:
  /// Calls `interrupt` from another thread if `work` outlasts the timeout, and then throws.
  void watch(const std::function<void()>& work, const std::function<void()>& interrupt) const;
};

class PithRunner final : public Runner {
 public:
  explicit PithRunner(const std::filesystem::path& file);
  /// The module must be ready for writing.
  explicit PithRunner(const Module& closed);

  NamedValues run(const NamedValues& feed) override;
  Session& session() { return session_; }

 private:
  std::vector<std::byte> bytes_;
  Model model_;
  Session session_;
};

/// One way to run a converted model.
struct RunMode {
  const Backend* backend;
  /// Whether a foreign runtime uses its default delegate.
  bool delegates = true;
};

/// Returns each way in which an app might run the back end's files.
std::vector<RunMode> run_modes(const Backend& backend);

/// The inputs named in `channels_last` are given as the ONNX model has them.
std::unique_ptr<Runner> runner_for(const std::filesystem::path& file, RunMode mode,
                                   const Names& channels_last = {});

/// Returns a version such as "1.24.2", or nothing where it is not installed.
std::optional<std::string> onnx_runtime_version();
/// Turns its optimizations off. Throws an `Error` if it cannot load the model.
std::unique_ptr<Runner> onnx_runtime_runner(const Submodel& model);

}  // namespace pith::verify

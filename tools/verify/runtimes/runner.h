// A model that is loaded into some runtime, behind one interface.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <pith/pith.hpp>
#include <string>
#include <vector>

#include "converter/convert.h"
#include "converter/onnx/submodel.h"
#include "converter/pith/loading.h"
#include "tools/verify/runtimes/byte_ports.h"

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

  /// Returns what reports call the runtime.
  virtual std::string name() const { return "Pith"; }

  /// It serves only to end an endless loop.
  static constexpr std::chrono::seconds usual_timeout{600};
  /// Made-up inputs may well keep a loop from ending.
  static constexpr std::chrono::seconds timeout_for_guesses{30};
  std::chrono::seconds timeout = usual_timeout;
  /// The runner of a converted file takes and gives floats at these.
  BytePorts byte_ports;
};

/// It rounds half floats as a phone does, on any processor.
class PithRunner final : public Runner {
 public:
  explicit PithRunner(const std::filesystem::path& file);
  /// The module must be ready for writing.
  explicit PithRunner(const Module& closed);

  NamedValues run(const NamedValues& feed) override;
  /// Runs on from the state of any session of this model.
  NamedValues step(Session& session, const NamedValues& given) const;
  Session& session() { return session_; }
  const Model& model() const { return model_; }

  /// If it is set, it is given each output where the session has it, and returns the part to copy.
  std::function<Constant(const std::string& output, const Constant& whole)> excerpt;

 private:
  std::vector<std::byte> bytes_;
  Model model_;
  Session session_;
};

/// Runs an imported module without any rewrite, and with its states as plain inputs. It prepares
/// the module for writing, in place.
std::unique_ptr<PithRunner> unoptimized_runner(Module& imported);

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

}  // namespace pith::verify

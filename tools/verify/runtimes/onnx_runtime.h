// ONNX Runtime, with its optimizations off. It runs in a child process, so that a crash or an
// endless loop in it ends only that.
//
// The child is this same program. It prints one line for the library, one for the model, and one
// for each request: `success` and a text, or else the cause of a failure. A request is a line with
// the path of a folder, through which the values go back and forth.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "tools/verify/runtimes/runner.h"
#include "tools/verify/runtimes/scratch.h"

namespace reproc {
class process;  // NOLINT(readability-identifier-naming)
}  // namespace reproc

namespace pith::verify {

class OnnxRuntimeRunner final : public Runner {
 public:
  /// Throws an `Error` if the library is missing, or cannot load the model.
  explicit OnnxRuntimeRunner(const Submodel& model);
  ~OnnxRuntimeRunner() override;

  NamedValues run(const NamedValues& feed) override;
  /// Returns a name such as "ONNX Runtime 1.32.0".
  std::string name() const override { return name_; }

 private:
  void start();
  /// Returns the text after `success`, or throws a `RunFailure`.
  std::string reply();

  ScratchFolder folder_;
  Submodel::Signature signature_;
  std::filesystem::path model_;
  std::string name_;
  /// It is null after a crash or a timeout.
  std::unique_ptr<reproc::process> child_;
};

namespace worker {

/// The first of the child's arguments. The other is the model's file.
inline constexpr std::string_view flag = "--be-onnx-runtime";
inline constexpr std::string_view success = "ok ";

/// Is the whole of the child's life.
[[noreturn]] void serve(const std::filesystem::path& model);

/// Writes those of `values` that have these names and are present.
void send(const NamedValues& values, const std::vector<std::string>& names,
          const std::filesystem::path& folder);
/// Reads and removes what was sent.
NamedValues receive(const std::vector<std::string>& names, const std::filesystem::path& folder);

}  // namespace worker
}  // namespace pith::verify

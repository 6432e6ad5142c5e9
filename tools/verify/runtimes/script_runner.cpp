// A foreign runtime, by its back end's Python script. Its kernels may abort, so each run is a
// process of its own that takes and leaves .npy files.

#include <fmt/format.h>

#include "optimizer/ir/queries.h"
#include "tools/tensors/input_sources.h"
#include "tools/tensors/npy.h"
#include "tools/verify/runtimes/runner.h"
#include "tools/verify/runtimes/scratch.h"

namespace pith::verify {
namespace {

constexpr int not_installed = 3;

Constant with_channels_last(const Constant& tensor) {
  const int64_t rank = std::ssize(tensor.shape());
  return tensor.transposed(moving_axis(rank, 1, rank - 1));
}

/// A type that NumPy lacks travels as the integers that hold it in memory.
Constant for_numpy(const Constant& tensor) {
  using enum ElementType;
  const ElementType element = tensor.element();
  if (numpy_has(element)) return tensor;
  const ElementType plain = size_of(element) == 2 ? u16 : is_signed(element) ? i8 : u8;
  return Constant::copy(plain, tensor.shape(), tensor.data());
}

class ScriptRunner final : public Runner {
 public:
  ScriptRunner(const std::filesystem::path& file, RunMode mode, Names channels_last)
      : model_(describe_file(file)), mode_(mode), channels_last_(std::move(channels_last)) {}

  NamedValues run(const NamedValues& given) override {
    const NamedValues feed = byte_ports.quantized(given);
    const ScratchFolder folder;
    for (size_t i = 0; i < model_.inputs.size(); ++i) {
      const auto value = feed.find(model_.inputs[i].name);
      if (value == feed.end())
        throw RunFailure(fmt::format("'{}' is not given", model_.inputs[i].name));
      Constant tensor = value->second.tensors.front();
      if (channels_last_.contains(model_.inputs[i].name)) tensor = with_channels_last(tensor);
      write_npy(folder / fmt::format("input_{}.npy", i), for_numpy(tensor));
    }
    const auto& [runtime, package, script] = *mode_.backend->interpreter;
    const ScriptResult result =
        run_python(script, {model_.path, (folder / "").string(), mode_.delegates ? "on" : "off",
                            std::to_string(timeout.count())});
    // The script prints a line as soon as it has its packages.
    if (result.status == not_installed || (result.status != 0 && result.last_line.empty())) {
      throw Error(ErrorKind::system,
                  "a {} file is run by {}'s own interpreter: `pip install {}`, or name a Python "
                  "that has it in PITH_PYTHON",
                  mode_.backend->extension, runtime, package);
    }
    if (result.status != 0) throw RunFailure(result.last_line);

    NamedValues answer;
    for (size_t i = 0; i < model_.outputs.size(); ++i) {
      const auto sources = find_input_sources(folder / fmt::format("output_{}.npy", i));
      const Constant mapped = sources.front().read(Container::tensor, nullptr).tensors.front();
      const ElementType declared = model_.outputs[i].element;
      const ElementType element = numpy_has(declared) ? mapped.element() : declared;
      answer[model_.outputs[i].name] = {
          .name = model_.outputs[i].name,
          .tensors = {Constant::copy(element, mapped.shape(), mapped.data())}};
    }
    return byte_ports.dequantized(std::move(answer));
  }

 private:
  StoredModel model_;
  RunMode mode_;
  Names channels_last_;
};

}  // namespace

std::vector<RunMode> run_modes(const Backend& backend) {
  if (backend.delegates.empty()) return {{&backend}};
  return {{&backend, true}, {&backend, false}};
}

std::unique_ptr<Runner> runner_for(const std::filesystem::path& file, RunMode mode,
                                   const Names& channels_last) {
  if (!mode.backend->interpreter) return std::make_unique<PithRunner>(file);
  return std::make_unique<ScriptRunner>(file, mode, channels_last);
}

}  // namespace pith::verify

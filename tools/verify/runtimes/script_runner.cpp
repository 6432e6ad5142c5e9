// A foreign runtime, by its back end's Python script. Its kernels may abort, so each run is a
// process of its own that takes and leaves .npy files.
//
// States are numbered apart from the other ports: the script sets each state_K.npy that there is,
// and leaves next_K.npy. Before all that it takes the inputs and states in the subfolders 0, 1, ...
// in the same way. A file named `reset` has it reset the states first.
#include "tools/verify/runtimes/script_runner.h"

#include <fmt/format.h>

#include <fstream>

#include "optimizer/ir/queries.h"
#include "tools/tensors/input_sources.h"
#include "tools/tensors/npy.h"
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

  NamedValues run(const NamedValues& feed) override { return run(std::array{Turn{feed}}); }

  NamedValues run(std::span<const Turn> turns) {
    const ScratchFolder folder;
    for (size_t i = 0; i + 1 < turns.size(); ++i) write(turns[i], folder / std::to_string(i));
    write(turns.back(), folder / "");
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
    for (size_t i = 0, plain = 0; i < model_.outputs.size(); ++i) {
      const auto state = state_of(model_.outputs[i], &StoredModel::State::output);
      const auto sources =
          find_input_sources(folder / (state ? fmt::format("next_{}.npy", *state)
                                             : fmt::format("output_{}.npy", plain++)));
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
  std::optional<size_t> state_of(const PortDescription& port,
                                 std::string StoredModel::State::* side) const {
    const auto state = std::ranges::find(model_.states, port.name, side);
    if (state == model_.states.end()) return std::nullopt;
    return state - model_.states.begin();
  }

  void write(const Turn& turn, const std::filesystem::path& folder) const {
    std::filesystem::create_directory(folder);
    if (turn.resets) std::ofstream(folder / "reset").put('\n');
    const NamedValues feed = byte_ports.quantized(turn.feed);
    for (size_t plain = 0; const PortDescription& port : model_.inputs) {
      const auto state = state_of(port, &StoredModel::State::input);
      const auto value = feed.find(port.name);
      if (value == feed.end() && state) continue;
      if (value == feed.end()) throw RunFailure(fmt::format("'{}' is not given", port.name));
      Constant tensor = value->second.tensors.front();
      if (channels_last_.contains(port.name)) tensor = with_channels_last(tensor);
      write_npy(folder / (state ? fmt::format("state_{}.npy", *state)
                                : fmt::format("input_{}.npy", plain++)),
                for_numpy(tensor));
    }
  }

  StoredModel model_;
  RunMode mode_;
  Names channels_last_;
};

}  // namespace

NamedValues run_in_turn(Runner& runner, std::span<const Turn> turns) {
  return dynamic_cast<ScriptRunner&>(runner).run(turns);
}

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

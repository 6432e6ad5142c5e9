// LiteRT's interpreter. It comes only for Python, and its kernels may abort, so each run is a
// process of its own that takes and leaves .npy files.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "converter/litert/reader.h"
#include "tools/tensors/input_sources.h"
#include "tools/tensors/npy.h"
#include "tools/verify/runner.h"
#include "tools/verify/scratch.h"

namespace pith::verify {
namespace {

constexpr std::string_view missing = "not installed";

constexpr std::string_view script = R"(
import faulthandler, pathlib, sys
print("the interpreter aborts", flush=True)  # The message, unless a better one follows.
model, folder, delegation, patience, missing = sys.argv[1:]
try:
    import numpy
    from ai_edge_litert.interpreter import Interpreter, OpResolverType as Kernels
except ImportError:
    sys.exit(missing)
faulthandler.dump_traceback_later(int(patience), exit=True)
kernels = Kernels.AUTO if delegation == "on" else Kernels.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = Interpreter(model, num_threads=1, experimental_op_resolver_type=kernels)
inputs = {port["index"]: numpy.load(pathlib.Path(folder, f"input_{position}.npy"))
          for position, port in enumerate(interpreter.get_input_details())}
for index, array in inputs.items():
    interpreter.resize_tensor_input(index, array.shape, strict=True)
interpreter.allocate_tensors()
for index, array in inputs.items():
    interpreter.set_tensor(index, array)
interpreter.invoke()
for position, port in enumerate(interpreter.get_output_details()):
    empty = 0 in port["shape"]  # It refuses to fetch those.
    array = (numpy.zeros(port["shape"], port["dtype"]) if empty
             else interpreter.get_tensor(port["index"]))
    numpy.save(pathlib.Path(folder, f"output_{position}.npy"), array)
)";

Constant with_channels_last(const Constant& tensor) {
  std::vector<int64_t> order(tensor.shape().size());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return tensor.transposed(order);
}

class LiteRtRunner final : public Runner {
 public:
  LiteRtRunner(const std::filesystem::path& file, Names channels_last, Delegation delegation)
      : file_(file), channels_last_(std::move(channels_last)), delegation_(delegation) {
    const litert::TfliteModel model = litert::read(file);
    const litert::Subgraph& main = model.subgraphs.front();
    for (const litert::TensorId id : main.inputs) inputs_.push_back(main.tensors[id].name);
    for (const litert::TensorId id : main.outputs) outputs_.push_back(main.tensors[id].name);
  }

  NamedValues run(const NamedValues& feed) override {
    const ScratchFolder folder;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const auto value = feed.find(inputs_[i]);
      if (value == feed.end()) throw RunFailure(fmt::format("'{}' is not given", inputs_[i]));
      Constant tensor = value->second.tensors.front();
      if (channels_last_.contains(inputs_[i])) tensor = with_channels_last(tensor);
      write_file(folder / fmt::format("input_{}.npy", i),
                 cli::npy_header(tensor.element(), tensor.shape())
                     .append(static_cast<const char*>(tensor.data()), tensor.bytes()));
    }
    const ScriptResult result =
        run_python(script, {file_.string(), (folder / "").string(),
                            delegation_ == Delegation::on ? "on" : "off",
                            std::to_string(timeout.count()), std::string(missing)});
    if (!result.succeeded && (result.last_line == missing || result.last_line.empty())) {
      throw Error(
          ErrorKind::system,
          "a .tflite file is run by LiteRT's own interpreter: `pip install ai-edge-litert`, "
          "or name a Python that has it in PITH_PYTHON");
    }
    if (!result.succeeded) throw RunFailure(result.last_line);

    NamedValues answer;
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const auto sources = cli::find_input_sources(folder / fmt::format("output_{}.npy", i));
      const Constant mapped = sources.front().read(Container::tensor, nullptr).tensors.front();
      answer[outputs_[i]] = {
          .name = outputs_[i],
          .tensors = {Constant::copy(mapped.element(), mapped.shape(), mapped.data())}};
    }
    return answer;
  }

 private:
  std::filesystem::path file_;
  Names channels_last_;
  Delegation delegation_;
  std::vector<std::string> inputs_;
  std::vector<std::string> outputs_;
};

}  // namespace

std::unique_ptr<Runner> litert_runner(const std::filesystem::path& file, Names channels_last,
                                      Delegation delegation) {
  return std::make_unique<LiteRtRunner>(file, std::move(channels_last), delegation);
}

}  // namespace pith::verify

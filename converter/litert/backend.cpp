#include "converter/litert/backend.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "converter/litert/aliasing.h"
#include "converter/litert/delegates/report.h"
#include "converter/litert/description.h"
#include "converter/litert/fusion.h"
#include "converter/litert/gpu_forms/fitting.h"
#include "converter/litert/integers/integer_graph.h"
#include "converter/litert/labels.h"
#include "converter/litert/legalize.h"
#include "converter/litert/model/grid.h"
#include "converter/litert/model/writer.h"
#include "converter/litert/rules/doubles.h"
#include "converter/litert/selection.h"
#include "converter/litert/stand_in_sizes.h"
#include "converter/litert/states.h"
#include "converter/litert/weights/rounded_inputs.h"
#include "converter/litert/weights/storage.h"
#include "converter/ports/integer_ports.h"
#include "optimizer/errors/error.h"
#include "optimizer/ir/formula.h"
#include "optimizer/rewrite/driver.h"

namespace pith::litert {
namespace {

constexpr char interpreter_script[] = {
#include "converter/litert/interpreter.py.inc"
};

void check(const ConvertOptions& options) {
  if (options.cache) {
    throw Error(ErrorKind::usage,
                "--cache is only for a .pith file, since LiteRT's attention reads only floats");
  }
  if (options.whole_cache && options.states.empty()) {
    throw Error(ErrorKind::usage, "--whole-cache needs --state");
  }
  if (options.steps.piece > 0) {
    throw Error(ErrorKind::usage,
                "--piece is only for a .pith file. Have the app feed a long prompt in pieces");
  }
  if (!options.import.ranges.empty() || !options.import.axis_ranges.empty()) {
    throw Error(ErrorKind::usage, "a .tflite file cannot hold a size to a range");
  }
  if (options.weights.automatic) {
    throw Error(ErrorKind::usage, "--weights auto is only for .pith files");
  }
  if (!options.weights.integer_activations &&
      (options.halves.use == HalfOptions::Use::everywhere || options.halves.names_layers())) {
    throw Error(ErrorKind::unsupported,
                "a .tflite file has no half-float activations, and LiteRT reports no overflow in "
                "them. Convert with --weights f16, and let the app allow its delegate half floats");
  }
}

void warn_of_bytes(const WeightOptions& options, std::vector<std::string>& warnings) {
  std::set<std::string> names;
  const auto note = [&](Precision precision) {
    const bool is_swollen = precision.bits < 8 && precision.coding != Precision::Coding::affine;
    if (is_swollen) names.insert(to_string(precision));
  };
  note(options.precision);
  for (const auto& [name, precision] : options.named) note(precision);
  if (names.empty()) return;
  warnings.push_back(fmt::format(
      "a .tflite file takes 8 bits for each weight of {}; int4 is smaller, and int8 more accurate",
      fmt::join(names, " or ")));
}

void refuse_defaults(const Module& module, std::vector<Problem>& problems) {
  for (const Module::Input& input : module.inputs) {
    const auto is_own = [&](const Module::State& state) {
      return &module.inputs[state.input] == &input;
    };
    if (!input.default_value || std::ranges::any_of(module.states, is_own)) continue;
    problems.push_back(
        {ErrorKind::unsupported, fmt::format("the input '{}'", input.name),
         "LiteRT's inputs have no defaults; make constants of them with --freeze-defaults"});
  }
}

/// Makes the graph take an input [batch, channels, ...] as [batch, ..., channels]: NCHW as NHWC.
void take_channels_last(Module& module, const std::string& name) {
  const auto port = std::ranges::find(module.inputs, name, &Module::Input::name);
  if (port == module.inputs.end()) {
    throw Error(ErrorKind::usage, "--channels-last names '{}', which is no input of the model",
                name);
  }
  Value& input = module.body().argument(port - module.inputs.begin());
  if (!input.type.is_tensor() || !input.type.ranked() || input.type.rank() < 3) {
    throw Error(ErrorKind::usage, "--channels-last needs three axes or more, and '{}' is {}", name,
                to_string(input.type));
  }
  const std::vector uses(input.uses().begin(), input.uses().end());
  std::vector<Size>& shape = *input.type.shape;
  std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  input.contents.reset();
  const std::vector<int64_t> back = moving_axis(shape.size(), shape.size() - 1, 1);
  Value& declared = Builder(*module.body().first()).transpose(input, back);
  for (const Use& use : uses) use.user->set_input(use.operand, &declared);
}

void prepare(Conversion& conversion) {
  refuse_defaults(conversion.module, conversion.source.problems);
  check_states(conversion.module, conversion.options);
  warn_of_bytes(conversion.options.weights, conversion.source.warnings);
  for (const std::string& name : conversion.options.channels_last) {
    take_channels_last(conversion.module, name);
  }
  round_own_doubles(conversion.module);
  conversion.halves.use = HalfOptions::Use::never;
  conversion.wants_whole_integers = true;
  conversion.rounding.symmetric = true;
  // LiteRT's hybrid kernels quantize their activations themselves.
  conversion.rounding.integer_activations = false;
}

void lower(Conversion& conversion) {
  keep_states_unless_empty(conversion.module);
  choose_rounded_inputs(conversion.module, conversion.options);
  // The expansions would spell the sizes less plainly.
  conversion.stand_in_sizes = stand_in_sizes(conversion.module);
  add_hits(conversion.rule_hits, legalize(conversion.module, conversion.options.optimize));
}

/// A port that no QUANTIZE or DEQUANTIZE touches any longer has its scale only from `--ports`.
void give_scales_to_ports(TfliteModel& model) {
  const std::map metadata(model.metadata.begin(), model.metadata.end());
  Subgraph& main = model.subgraphs.front();
  for (const auto& [side, ids] : {std::pair("input", main.inputs), {"output", main.outputs}}) {
    for (const TensorId id : ids) {
      Tensor& port = main.tensors[id];
      const std::optional<Grid> noted = noted_grid(metadata, side, port.name, port.element);
      if (noted) port.scales = scales_of(*noted, port.element);
    }
  }
}

void write_model(Conversion& conversion, Output& output) {
  TfliteModel model =
      select_operators(conversion.module, conversion.stand_in_sizes, conversion.source.problems);
  throw_if_problems(conversion.source);
  for (Subgraph& graph : model.subgraphs) {
    fuse_activations(graph);
    compute_on_bytes(graph);
    narrow_constants(graph, conversion.options.weights.integer_activations);
  }
  if (conversion.options.ports) give_scales_to_ports(model);
  fit_to_gpu(model);
  keep_in_variables(model, conversion.module, conversion.options.optimize);
  for (Subgraph& graph : model.subgraphs) copy_shared_operands(graph);
  store_labels(conversion.source.labels, model);
  model.metadata.emplace_back(version_key, PITH_VERSION);
  model.metadata.emplace_back(options_key, canonical_text(conversion.options));
  write(model, [&](std::span<const std::byte> bytes) { output.file().write(bytes); });
}

}  // namespace

const Backend backend = {
    .extension = ".tflite",
    .check = check,
    .prepare = prepare,
    .lower = lower,
    .write = write_model,
    .describe = describe,
    .read_weights = read_weights,
    .delegates = delegate_names,
    .interpreter = {{"LiteRT", "ai-edge-litert", {interpreter_script, sizeof interpreter_script}}},
};

}  // namespace pith::litert

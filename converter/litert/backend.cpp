#include "converter/litert/translate.h"

#include <fmt/format.h>

#include <algorithm>

#include "converter/litert/fusion.h"
#include "converter/litert/labels.h"
#include "converter/litert/legalize.h"
#include "converter/litert/selection.h"
#include "optimizer/errors/error.h"
#include "optimizer/ir/formula.h"
#include "optimizer/ir/verifier.h"

namespace pith::litert {
namespace {

void check_precision(Precision precision) {
  if (!precision.is_integer() || precision == precisions::int8) return;
  throw Error(ErrorKind::unsupported, "a .tflite file takes the widths f32, f16 and int8, not {}",
              to_string(precision));
}

void refuse_defaults(const Module& module, std::vector<Problem>& problems) {
  for (const Module::Input& input : module.inputs) {
    if (!input.default_value) continue;
    problems.push_back(
        {ErrorKind::unsupported, fmt::format("the input '{}'", input.name),
         "LiteRT's inputs have no defaults; make constants of them with --freeze-defaults"});
  }
}

/// Has the graph take an input [batch, channels, ...] as [batch, ..., channels].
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
  std::vector<int64_t> back = consecutive(0, std::ssize(shape));
  std::rotate(back.begin() + 1, back.end() - 1, back.end());
  Value& declared = Builder(*module.body().first()).transpose(input, back);
  for (const Use& use : uses) use.user->set_input(use.operand, &declared);
}

}  // namespace

TfliteModel translate(Module& module, const ConvertOptions& options, ConvertReport& report) {
  refuse_defaults(module, report.source.problems);
  for (const std::string& name : options.channels_last) take_channels_last(module, name);
  report.rule_hits = optimize(module, options.optimize);

  WeightOptions weights = options.weights;
  weights.symmetric = true;
  // LiteRT's kernels do that themselves.
  const bool hybrid = std::exchange(weights.integer_activations, false);
  check_precision(weights.precision);
  for (const auto& [name, precision] : weights.named) check_precision(precision);
  report.weights = compress_weights(module, weights);

  for (const auto& [rule, hits] : legalize(module, options.optimize))
    report.rule_hits[rule] += hits;
  if (options.optimize.after_stage) options.optimize.after_stage("close", module);
  verify(module);

  TfliteModel model = select_operators(module, report.source.problems);
  throw_if_problems(report.source);
  for (Subgraph& graph : model.subgraphs) {
    fuse_activations(graph);
    fuse_quantization(graph);
    narrow_constants(graph, hybrid);
    for (const Operator& op : graph.operators) ++report.operators[info(op.builtin).name];
  }
  store_labels(report.source.labels, model);
  model.metadata.emplace_back(version_key, PITH_VERSION);
  model.metadata.emplace_back(options_key, canonical_text(options));
  return model;
}

}  // namespace pith::litert

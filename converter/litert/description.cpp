#include "converter/litert/description.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>

#include "converter/litert/delegates/report.h"
#include "converter/litert/labels.h"
#include "converter/litert/model/grid.h"
#include "converter/litert/model/reader.h"
#include "converter/litert/states.h"
#include "converter/litert/weights/decoding.h"
#include "optimizer/errors/error.h"

namespace pith::litert {
namespace {

/// Whether bytes have a scale only so that DEQUANTIZE can cast them, as pixels do.
bool is_plain(const Tensor& bytes) { return bytes.scales == Scales{{1}, {0}}; }

std::vector<PortDescription> describe(const Subgraph& graph, std::span<const TensorId> ids,
                                      const std::map<std::string, Labels>& labels) {
  std::vector<PortDescription> ports;
  for (const TensorId id : ids) {
    const Tensor& tensor = graph.tensors[id];
    std::vector<std::string> sizes;
    for (const int32_t size : tensor.signature) {
      sizes.push_back(size < 0 ? "?" : std::to_string(size));
    }
    if (!tensor.ranked) sizes = {"*"};
    const std::string type = fmt::format("{}[{}]", name_of(tensor.element), fmt::join(sizes, ","));
    ports.push_back({tensor.name, type, tensor.element});
    if (labels.contains(tensor.name)) ports.back().labels = labels.at(tensor.name);
    if (has_scales(tensor) && tensor.scales->scales.size() == 1 && !is_plain(tensor)) {
      ports.back().scale = tensor_grid(tensor);
    }
  }
  return ports;
}

StoredModel::TypedOperators describe(const Operator& op, const Subgraph& graph) {
  const auto is_float = [&](TensorId id) { return is_real(graph.tensors[id].element); };
  return {.name = info(op.builtin).name,
          .operand = graph.data(op).element,
          .result = graph.output(op).element,
          .uses_floats =
              std::ranges::any_of(op.inputs, is_float) || std::ranges::any_of(op.outputs, is_float),
          .first = graph.output(op).name};
}

}  // namespace

StoredModel describe(const std::filesystem::path& path) {
  TfliteModel model = read(path);
  const PortLabels labels = take_labels(model);
  StoredModel stored = {.states = take_states(model)};
  const Subgraph& main = model.subgraphs.front();
  stored.inputs = describe(main, main.inputs, labels.inputs);
  stored.outputs = describe(main, main.outputs, labels.outputs);
  for (const Subgraph& graph : model.subgraphs) {
    for (const Operator& op : graph.operators) stored.add(describe(op, graph));
  }
  for (const auto& [key, value] : model.metadata) {
    (key == version_key   ? stored.converter_version
     : key == options_key ? stored.converter_options
                          : stored.metadata[key]) = value;
  }
  try {
    stored.delegates = report_delegates(model);
  } catch (const std::out_of_range&) {
    throw Error(ErrorKind::invalid, "'{}' is damaged: an operator lacks an operand or an axis",
                path.string());
  }
  return stored;
}

std::vector<StoredWeight> read_weights(const std::filesystem::path& path) {
  const TfliteModel model = read(path);
  std::vector<StoredWeight> weights;
  for (const Subgraph& graph : model.subgraphs) {
    std::ranges::move(decode_weights(graph), std::back_inserter(weights));
  }
  return weights;
}

}  // namespace pith::litert

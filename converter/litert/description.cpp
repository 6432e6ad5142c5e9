#include "converter/litert/description.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>

#include "converter/litert/delegates/report.h"
#include "converter/litert/labels.h"
#include "converter/litert/model/grid.h"
#include "converter/litert/model/reader.h"
#include "optimizer/errors/error.h"

namespace pith::litert {
namespace {

/// Whether there is one pair of parameters in all, or one for each entry of their axis.
bool has_scales(const Tensor& tensor) {
  if (!tensor.scales) return false;
  const auto& [scales, zero_points, axis] = *tensor.scales;
  const bool fits_axis =
      axis >= 0 && axis < std::ssize(tensor.shape) && std::ssize(scales) == tensor.shape[axis];
  return zero_points.size() == scales.size() && (scales.size() == 1 || fits_axis);
}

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

StoredWeight stored_weight(const Tensor& tensor) {
  const Constant& data = *tensor.data;
  StoredWeight weight = {tensor.name, {}, name_of(tensor.element), data.bytes(), data};
  if (!has_scales(tensor)) return weight;

  const Scales& scales = *tensor.scales;
  const int64_t channels = std::ssize(scales.scales);
  const int64_t stride =
      channels == 1 ? 1 : element_count(std::span(data.shape()).subspan(scales.axis + 1));
  const auto decode = [=](int64_t first, int64_t count, void* destination) {
    auto* next = static_cast<float*>(destination);
    for (const double integer : data.piece(first, count).reals()) {
      const int64_t channel = first++ / stride % channels;
      *next++ = scales.scales[channel] * (integer - scales.zero_points[channel]);
    }
  };
  weight.encoding += channels == 1 ? ", one scale" : ", by channel";
  weight.bytes += channels * (sizeof(float) + sizeof(int64_t));
  weight.values = Constant::derived(ElementType::f32, data.shape(), decode);
  return weight;
}

}  // namespace

StoredModel describe(const std::filesystem::path& path) {
  TfliteModel model = read(path);
  const PortLabels labels = take_labels(model);
  const Subgraph& main = model.subgraphs.front();
  StoredModel stored = {.inputs = describe(main, main.inputs, labels.inputs),
                        .outputs = describe(main, main.outputs, labels.outputs)};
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
    std::map<TensorId, size_t> places;
    for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
      if (!graph.tensors[id].data) continue;
      places[id] = weights.size();
      weights.push_back(stored_weight(graph.tensors[id]));
    }
    for (const Operator& op : graph.operators) {
      // A narrow weight's readers are those of its widened copy.
      if (op.builtin == Builtin::dequantize && places.contains(op.inputs[0])) {
        places[op.outputs[0]] = places[op.inputs[0]];
        continue;
      }
      for (size_t i = 0; i < op.inputs.size(); ++i) {
        if (!places.contains(op.inputs[i])) continue;
        weights[places[op.inputs[i]]].add_reader(graph.output(op).name, info(op.builtin).name, i);
      }
    }
  }
  return weights;
}

}  // namespace pith::litert

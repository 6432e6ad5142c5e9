#include "tools/cli/contents/stored_weights.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace pith::cli {
namespace {

std::string reader_text(std::string_view origin, std::string_view op, size_t operand) {
  return fmt::format("{}{}{} operand {}", origin, origin.empty() ? "" : ", ", op, operand);
}

std::string encoding_of(const runtime::Tensor& tensor) {
  if (tensor.container != Container::tensor) return "records";
  if (tensor.encoding == nullptr) return name_of(tensor.element);
  const Encoding& encoding = *tensor.encoding;
  std::string text = fmt::format("{} in panels", name_of(encoding.storage));
  if (is_real(encoding.storage)) return text;
  const bool has_blocks = encoding.blocks(tensor.count() / tensor.shape[0]) > 1;
  return text + (has_blocks ? fmt::format(", blocks of {}", encoding.block) : ", by channel");
}

Constant values_of(const runtime::Tensor& tensor) {
  if (tensor.encoding == nullptr) {
    const bool is_tensor = tensor.container == Container::tensor;
    return Constant::view(is_tensor ? tensor.element : ElementType::u8, tensor.shape, tensor.data,
                          nullptr);
  }
  const auto decode = [&tensor](int64_t first, int64_t count, void* destination) {
    const int64_t columns = tensor.count() / tensor.shape[0];
    std::vector<float> row(columns);
    auto* next = static_cast<float*>(destination);
    for (const int64_t end = first + count; first < end;) {
      decode_row(*tensor.encoding, tensor.data, columns, first / columns, row.data());
      const int64_t length = std::min(end - first, columns - first % columns);
      next = std::copy_n(row.begin() + first % columns, length, next);
      first += length;
    }
  };
  return Constant::derived(ElementType::f32, tensor.shape, decode);
}

/// Whether there is one pair of parameters in all, or one for each entry of their axis.
bool has_scales(const litert::Tensor& tensor) {
  if (!tensor.scales) return false;
  const auto& [scales, zero_points, axis] = *tensor.scales;
  const bool fits_axis =
      axis >= 0 && axis < std::ssize(tensor.shape) && std::ssize(scales) == tensor.shape[axis];
  return zero_points.size() == scales.size() && (scales.size() == 1 || fits_axis);
}

StoredWeight stored_weight(const litert::Tensor& tensor) {
  const Constant& data = *tensor.data;
  StoredWeight weight = {tensor.name, {}, name_of(tensor.element), data.bytes(), data};
  if (!has_scales(tensor)) return weight;

  const litert::Scales& scales = *tensor.scales;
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

std::vector<StoredWeight> stored_weights(const runtime::LoadedModel& model) {
  std::vector<StoredWeight> weights;
  for (const auto& [tensor, encoding, bytes] : model.constants) {
    weights.push_back({"", {}, encoding_of(tensor), bytes, values_of(tensor)});
  }
  const auto add_reader = [&](runtime::ValueId value, auto describe) {
    if (value < weights.size()) weights[value].readers.push_back(describe());
  };
  for (const runtime::LoadedModel::Port& input : model.inputs) {
    add_reader(input.default_constant, [&] { return fmt::format("default of {}", input.name); });
  }
  for (const runtime::LoadedModel::Node& node : model.nodes) {
    for (size_t i = 0; i < node.operands.size(); ++i) {
      add_reader(node.operands[i], [&] { return reader_text(node.origin, node.name, i); });
    }
  }
  for (const runtime::LoadedModel::Subgraph& graph : model.subgraphs) {
    const bool is_main = &graph == &model.subgraphs.front();
    for (size_t i = 0; i < graph.results.size(); ++i) {
      add_reader(graph.results[i], [&] {
        return is_main ? fmt::format("output {}", model.outputs[i].name)
                       : fmt::format("result {} of a subgraph", i);
      });
    }
  }
  return weights;
}

std::vector<StoredWeight> stored_weights(const litert::TfliteModel& model) {
  std::vector<StoredWeight> weights;
  for (const litert::Subgraph& graph : model.subgraphs) {
    std::map<litert::TensorId, size_t> places;
    for (litert::TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
      if (!graph.tensors[id].data) continue;
      places[id] = weights.size();
      weights.push_back(stored_weight(graph.tensors[id]));
    }
    for (const litert::Operator& op : graph.operators) {
      // A narrow weight's readers are those of its widened copy.
      if (op.builtin == litert::Builtin::dequantize && places.contains(op.inputs[0])) {
        places[op.outputs[0]] = places[op.inputs[0]];
        continue;
      }
      for (size_t i = 0; i < op.inputs.size(); ++i) {
        if (!places.contains(op.inputs[i])) continue;
        weights[places[op.inputs[i]]].readers.push_back(
            reader_text(graph.output(op).name, info(op.builtin).name, i));
      }
    }
  }
  return weights;
}

}  // namespace pith::cli

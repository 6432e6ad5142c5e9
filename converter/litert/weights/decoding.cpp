#include "converter/litert/weights/decoding.h"

#include <algorithm>
#include <map>
#include <set>

#include "converter/litert/model/packing.h"
#include "optimizer/ir/quantization.h"

namespace pith::litert {
namespace {

using enum ElementType;
using B = Builtin;

Constant decoded(const Constant& data, const Scales& scales) {
  const int64_t channels = std::ssize(scales.scales);
  const int64_t stride =
      channels == 1 ? 1 : element_count(std::span(data.shape()).subspan(scales.axis + 1));
  return Constant::derived(f32, data.shape(), [=](int64_t first, int64_t count, void* destination) {
    auto* next = static_cast<float*>(destination);
    for (const double integer : data.piece(first, count).reals()) {
      const int64_t channel = first++ / stride % channels;
      *next++ = scales.scales[channel] * (integer - scales.zero_points[channel]);
    }
  });
}

StoredWeight stored_weight(const Tensor& tensor) {
  const Constant& data = *tensor.data;
  StoredWeight weight = {
      tensor.name, {}, name_of(tensor.element), packed_bytes(data.element(), data.count()), data};
  if (const std::optional<Blocks>& blocks = tensor.blocks) {
    weight.encoding += fmt::format(", blocks of {}", blocks->size);
    weight.bytes += blocks->scales.bytes();
    weight.values = Constant::dequantized({data, {1, blocks->size}, blocks->scales.as_floats()});
  } else if (has_scales(tensor)) {
    const size_t channels = tensor.scales->scales.size();
    weight.encoding += channels == 1 ? ", one scale" : ", by channel";
    weight.bytes += channels * (sizeof(float) + sizeof(int64_t));
    weight.values = decoded(data, *tensor.scales);
  }
  return weight;
}

Constant combined(Builtin builtin, const Constant& values, const Constant& parameters) {
  const auto combine = [builtin](std::span<const Constant> pieces) {
    const std::vector<double> operands = pieces[1].reals();
    std::vector<double> results = pieces[0].reals();
    std::ranges::transform(results, operands, results.begin(), [&](double a, double b) {
      return builtin == B::mul ? a * b : builtin == B::add ? a + b : a - b;
    });
    return Constant::of_reals(f32, pieces[0].shape(), results);
  };
  return Constant::mapped(f32, {values, parameters.broadcast(values.shape())}, combine);
}

void name_blocks(StoredWeight& weight, int64_t length) {
  const std::string type = weight.encoding.substr(0, weight.encoding.find(','));
  weight.encoding = fmt::format("{}, blocks of {}", type, length);
}

bool is_index(ElementType element) { return element == i32 || element == i64; }

bool broadcasts_to(const Shape& shape, const Shape& whole) {
  return std::ranges::equal(shape, whole, [](int64_t a, int64_t b) { return a == 1 || a == b; });
}

/// Returns false unless there is one parameter in all, or one for each block of a matrix of
/// integers.
bool apply_by_blocks(Builtin builtin, StoredWeight& matrix, const StoredWeight& parameters) {
  const Shape shape = matrix.values.shape();
  const int64_t count = parameters.values.count();
  if (!matrix.encoding.starts_with('i') || shape.size() != 2 || count == 0 ||
      (count > 1 && (count % shape[0] != 0 || shape[1] % (count / shape[0]) != 0))) {
    return false;
  }
  const int64_t length = matrix.values.count() / count;
  matrix.values = combined(builtin, matrix.values.reshaped({count, length}),
                           parameters.values.reshaped({count, 1}))
                      .reshaped(shape);
  matrix.bytes += parameters.bytes;
  if (builtin == B::mul) name_blocks(matrix, length);
  return true;
}

class Decoder {
 public:
  explicit Decoder(const Subgraph& graph) : graph_(graph) {
    for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
      if (!graph.tensors[id].data) continue;
      sources_[id] = id;
      weights_.emplace(id, stored_weight(graph.tensors[id]));
    }
  }

  std::vector<StoredWeight> run() && {
    for (const Operator& op : graph_.operators) {
      if (widens(op)) {
        sources_[op.outputs[0]] = sources_.at(op.inputs[0]);
        continue;
      }
      for (size_t i = 0; i < op.inputs.size(); ++i) {
        if (StoredWeight* weight = behind(op, i)) {
          weight->add_reader(graph_.output(op).name, info(op.builtin).name, i);
        }
      }
    }
    apply_named_parameters();
    std::vector<StoredWeight> weights;
    for (auto& [id, weight] : weights_) {
      if (!parameters_.contains(id)) weights.push_back(std::move(weight));
    }
    return weights;
  }

 private:
  StoredWeight* behind(const Operator& op, size_t operand) {
    const auto source =
        operand < op.inputs.size() ? sources_.find(op.inputs[operand]) : sources_.end();
    return source != sources_.end() ? &weights_.at(source->second) : nullptr;
  }

  /// A table's parameters are looked up as its rows are, and a kernel's offsets are a product of
  /// their own. Only their names tell whose they are.
  void apply_named_parameters() {
    std::multimap<std::string, TensorId> by_name;
    for (const auto& [id, weight] : weights_) {
      if (!parameters_.contains(id) && !is_index(weight.values.element()))
        by_name.emplace(weight.name, id);
    }
    for (const auto& [name, id] : by_name) {
      for (const auto& [role, builtin] : {std::pair(".zero_points", B::sub),
                                          {".scales", B::mul},
                                          {".minimums", B::add},
                                          {".offsets", B::add}}) {
        if (by_name.count(name) != 1 || by_name.count(name + role) != 1) continue;
        const TensorId other = by_name.find(name + role)->second;
        if (apply_by_blocks(builtin, weights_.at(id), weights_.at(other)))
          parameters_.insert(other);
      }
    }
  }

  /// Applies an operator to its first operand, if it is a step in widening that.
  bool widens(const Operator& op) {
    StoredWeight* weight = behind(op, 0);
    const StoredWeight* operand = behind(op, 1);
    if (weight == nullptr || op.builtin == B::dequantize) return weight != nullptr;
    // Parameters are made to wait for an activation in this way.
    if (op.builtin == B::concatenation) {
      return operand == nullptr && op.inputs.size() == 2 && graph_.output(op).element == f32 &&
             std::ranges::all_of(graph_.input(op, 1).signature, [](int32_t n) { return n == 1; });
    }
    if (graph_.input(op, 0).data || operand == nullptr) return false;
    Constant& values = weight->values;
    Shape shape;
    for (const int32_t size : graph_.output(op).signature) shape.push_back(size);
    if (!is_within_limits(f32, shape)) return false;

    if (op.builtin == B::reshape && element_count(shape) == values.count()) {
      values = values.reshaped(shape);
    } else if (op.builtin == B::slice && behind(op, 2) &&
               std::ranges::equal(shape, values.shape(), std::less_equal())) {
      for (size_t axis = 0; axis < shape.size(); ++axis)
        values = values.sliced(axis, 0, shape[axis]);
    } else if ((op.builtin == B::sub || op.builtin == B::mul || op.builtin == B::add) &&
               broadcasts_to(operand->values.shape(), values.shape())) {
      if (op.builtin == B::mul) name_blocks(*weight, values.count() / operand->values.count());
      values = combined(op.builtin, values, operand->values);
      weight->bytes += operand->bytes;
    } else {
      return false;
    }
    for (const TensorId id : std::span(op.inputs).subspan(1)) {
      if (sources_.contains(id)) parameters_.insert(sources_.at(id));
    }
    return true;
  }

  const Subgraph& graph_;
  std::map<TensorId, StoredWeight> weights_;
  /// Maps each constant, and each widened form of it, to its key among the weights.
  std::map<TensorId, TensorId> sources_;
  /// The keys of the weights that have become part of another.
  std::set<TensorId> parameters_;
};

}  // namespace

bool has_scales(const Tensor& tensor) {
  if (!tensor.scales) return false;
  const auto& [scales, zero_points, axis] = *tensor.scales;
  const bool fits_axis =
      axis >= 0 && axis < std::ssize(tensor.shape) && std::ssize(scales) == tensor.shape[axis];
  return zero_points.size() == scales.size() && (scales.size() == 1 || fits_axis);
}

std::vector<StoredWeight> decode_weights(const Subgraph& graph) { return Decoder(graph).run(); }

}  // namespace pith::litert

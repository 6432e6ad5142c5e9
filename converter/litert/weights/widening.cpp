#include "converter/litert/weights/widening.h"

#include <algorithm>

#include "converter/litert/model/blocks.h"
#include "converter/litert/model/emitter.h"
#include "converter/weights/half_floats.h"

namespace pith::litert {
namespace {

using enum ElementType;
using B = Builtin;

/// Whether float16 holds a constant, and it is large enough to be worth a DEQUANTIZE.
bool is_all_halves(const Constant& constant) {
  constexpr int64_t fewest = 256;
  const auto are_halves = [](std::span<const std::byte> piece) {
    const std::span values(reinterpret_cast<const float*>(piece.data()),
                           piece.size() / sizeof(float));
    return std::ranges::all_of(values, is_f16);
  };
  if (constant.count() < fewest) return false;
  // A view of the source may be unaligned, which the pieces of a recipe never are.
  const Constant floats = Constant::derived(
      f32, constant.shape(),
      [&](int64_t first, int64_t count, void* out) { constant.read(first, count, out); });
  return is_f16(static_cast<float>(floats.real(0))) && floats.all_pieces(are_halves);
}

/// The shapes in which a quantization's parameters broadcast against its integers.
struct Broadcast {
  explicit Broadcast(const Quantization& quantization) : whole(quantization.integers.shape()) {
    for (size_t axis = 0; axis < whole.size(); ++axis) {
      const int64_t count = quantization.scales.shape()[axis];
      const int64_t block = std::min(quantization.block[axis], whole[axis]);
      whole[axis] = count * block;
      append(count, true);
      append(block, false);
    }
  }

  /// The integers' own shape, with short blocks filled up.
  Shape whole;
  Shape integers;
  Shape parameters;

 private:
  void append(int64_t size, bool varies) {
    if (size == 1) return;
    if (integers.empty() || (parameters.back() > 1) != varies) {
      integers.push_back(1);
      parameters.push_back(1);
    }
    integers.back() *= size;
    if (varies) parameters.back() *= size;
  }
};

class Widener : Emitter {
 public:
  Widener(Subgraph& graph, std::vector<Operator>& loading, std::string name,
          std::optional<TensorId> awaited = {})
      : Emitter(graph), loading_(loading), name_(std::move(name)), awaited_(awaited) {}

  std::optional<TensorId> widened(const Constant& floats) {
    if (const Quantization* given = floats.quantization()) {
      const Quantization quantization = centred(*given);
      if (const std::optional<size_t> axis = scaled_axis(quantization)) {
        return dequantize(quantization, *axis);
      }
      if (is_packed(floats)) return from_blocks(quantization);
    }
    if (!is_all_halves(floats)) return std::nullopt;
    return load(graph_.add(in_halves(floats), name_), floats.shape());
  }

 private:
  Tensor result(const Shape& shape) const {
    return blank(f32, {shape.begin(), shape.end()}, name_);
  }

  TensorId load(TensorId narrow, const Shape& shape) {
    return Emitter(graph_, loading_).emit({B::dequantize, {narrow}}, result(shape));
  }

  TensorId reshaped(TensorId x, const Shape& shape) {
    return emit_reshape(x, graph_.add(result(shape)));
  }

  TensorId start_of(TensorId x, const Shape& shape) {
    const TensorId origin = words(std::vector<int64_t>(shape.size()));
    return emit({B::slice, {x, origin, words({shape.begin(), shape.end()})}}, result(shape));
  }

  TensorId dequantize(const Quantization& quantization, size_t axis) {
    const TensorId integers = graph_.add(quantization.integers, name_);
    graph_.tensors[integers].scales = scales_along(axis, quantization);
    return load(integers, quantization.integers.shape());
  }

  TensorId from_blocks(Quantization quantization) {
    const Shape shape = quantization.integers.shape();
    const Broadcast broadcast(quantization);
    Constant& integers = quantization.integers;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      integers = padded(integers, axis, broadcast.whole[axis]);
    }
    integers = integers.reshaped(broadcast.integers);
    const TensorId blocks = scaled(quantization, broadcast.parameters);
    const TensorId whole = reshaped(blocks, broadcast.whole);
    return broadcast.whole == shape ? whole : start_of(whole, shape);
  }

  TensorId stored(const Constant& values, std::string_view role) {
    const std::string name = name_ + std::string(role);
    const std::optional<TensorId> narrow = Widener(graph_, loading_, name).widened(values);
    return narrow ? *narrow : graph_.add(values, name);
  }

  /// The first parameters are joined to an element of the awaited tensor, which is cut off again.
  TensorId parameters(const Constant& values, const Shape& counts, std::string_view role) {
    if (!awaited_) return stored(values.reshaped(counts), role);
    const int64_t count = element_count(counts);
    const Shape row = {1, 1, 1, 1, count};
    const TensorId own = stored(values.reshaped(row), role);
    const TensorId element = start_of(*std::exchange(awaited_, std::nullopt), {1, 1, 1, 1, 1});
    const TensorId joined =
        emit({B::concatenation, {own, element}, {{"axis", 4}}}, result({1, 1, 1, 1, count + 1}));
    return reshaped(start_of(joined, row), counts);
  }

  /// Computes (integers - zero points) * scales + minimums.
  TensorId scaled(const Quantization& quantization, const Shape& counts) {
    const auto& zero_points = quantization.zero_points;
    const bool has_one_zero = zero_points && zero_points->is_uniform();
    Quantization steps = *as_steps(quantization.integers).quantization();
    if (has_one_zero) steps.zero_points = zero_points->piece(0, 1);
    TensorId values = dequantize(steps, 0);
    const auto apply = [&](Builtin builtin, const Constant& operand, std::string_view role) {
      values = emit_like({builtin, {values, parameters(operand, counts, role)}}, values, f32);
    };
    if (zero_points && !has_one_zero) apply(B::sub, as_steps(*zero_points), ".zero_points");
    apply(B::mul, quantization.scales, ".scales");
    if (quantization.minimums) apply(B::add, *quantization.minimums, ".minimums");
    return values;
  }

  std::vector<Operator>& loading_;
  std::string name_;
  std::optional<TensorId> awaited_;
};

}  // namespace

Constant in_halves(const Constant& floats) {
  return Constant::derived(f16, floats.shape(), [floats](int64_t first, int64_t count, void* out) {
    std::vector<float> values(count);
    floats.read(first, count, values.data());
    std::ranges::transform(values, static_cast<uint16_t*>(out), f16_bits);
  });
}

void widen(TensorId floats, Subgraph& graph, std::vector<Operator>& loading,
           std::optional<TensorId> awaited) {
  const Tensor tensor = graph.tensors[floats];
  if (!tensor.data || tensor.element != f32) return;
  const auto result = Widener(graph, loading, tensor.name, awaited).widened(*tensor.data);
  if (!result) return;
  (loading.back().outputs[0] == result ? loading : graph.operators).back().outputs = {floats};
  graph.tensors[floats].data.reset();
}

}  // namespace pith::litert

#include "converter/pith/integer_products.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "converter/weights/compress.h"
#include "converter/weights/uses.h"
#include "optimizer/ir/builder.h"
#include "optimizer/ir/quantization.h"
#include "optimizer/optimize.h"
#include "runtime_stub/simd/integer_operands.h"

namespace pith {
namespace {

using enum ElementType;

/// Weights whose magnitudes add up to this give sums that a float32 holds, with any bytes.
constexpr double most_mass = (1 << 24) / 255.0;

/// Returns the `dequantize` of bytes that only takes away their zero point.
Node* centring_of(const Value& value) {
  Node* node = value.producer(Op::dequantize);
  if (node == nullptr || node->attributes().integer("block") != 0) return nullptr;
  const ElementType bytes = node->input(0).element();
  const Constant* scale = node->input(1).constant();
  const bool centres = (bytes == u8 || bytes == i8) && scale != nullptr &&
                       scale->element() == f32 && scale->count() == 1 && scale->real(0) == 1;
  return centres ? node : nullptr;
}

/// Returns a product's weights with the output channels first, if the int8 GEMM takes them.
std::optional<Quantization> weights_of(const Node& product, const Node& centring) {
  const Constant* bytes = centring.input(0).constant();
  const Value* zero_point = centring.optional_input(2);
  if (bytes == nullptr || (zero_point != nullptr && zero_point->constant() == nullptr)) return {};
  std::optional<Quantization> weights =
      Quantization::of_operands(*bytes, *centring.input(1).constant(),
                                zero_point != nullptr ? zero_point->constant() : nullptr,
                                centring.attributes().integer("axis"), 0);
  if (weights && product.op() == Op::matmul) {
    const Attributes& attributes = product.attributes();
    if (bytes->shape().size() != 2 || attributes.flag("transpose_a")) return {};
    if (!attributes.flag("transpose_b")) weights = weights->transposed(std::vector<int64_t>{1, 0});
  }
  return weights && has_bytes_per_channel(Constant::dequantized(*weights)) ? weights : std::nullopt;
}

/// Returns the largest sum of magnitudes that any filter has in a piece of this many channels.
double largest_mass(const Constant& weights, int64_t piece) {
  const int64_t channels = weights.shape().back();
  const int64_t columns = weights.count() / weights.shape()[0];
  std::vector<double> masses((channels + piece - 1) / piece);
  double largest = 0;
  int64_t column = 0;
  weights.for_each_piece([&](std::span<const std::byte> bytes) {
    for (const float weight :
         std::span(reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float))) {
      largest = std::max(largest, masses[column % channels / piece] += std::abs(weight));
      if (++column < columns) continue;
      column = 0;
      std::ranges::fill(masses, 0);
    }
  });
  return largest;
}

/// Returns how many input channels a piece may have, or 0 if even one is too many.
int64_t exact_piece(const Constant& weights) {
  const int64_t channels = weights.shape().back();
  const int64_t taps = weights.count() / weights.shape()[0] / channels;
  int64_t piece = std::min(channels, runtime::most_int8_columns / taps);
  while (piece > 0) {
    const int64_t pieces = (channels + piece - 1) / piece;
    piece = (channels + pieces - 1) / pieces;
    const double mass = largest_mass(weights, piece);
    if (mass <= most_mass) break;
    piece = static_cast<int64_t>(static_cast<double>(piece) * most_mass / mass);
  }
  return piece;
}

Constant some_channels(Quantization weights, int64_t first, int64_t count) {
  weights.integers = weights.integers.sliced(weights.block.size() - 1, first, count);
  weights.block.back() = count;
  return Constant::dequantized(weights);
}

/// Returns null unless the int8 GEMM takes the product.
Value* by_int8_gemm(Node& product, const Node& x, const Node& centred_weights) {
  Value* zero_point = x.optional_input(2);
  if (zero_point != nullptr && (!zero_point->type.ranked() || zero_point->type.count() != 1)) {
    return nullptr;
  }
  const std::optional<Quantization> weights = weights_of(product, centred_weights);
  const int64_t piece = weights ? exact_piece(Constant::dequantized(*weights)) : 0;
  if (piece == 0) return nullptr;

  Builder builder(product);
  if (zero_point != nullptr) zero_point = &builder.reshape(*zero_point, {});
  builder.folding = false;
  const bool is_conv = product.op() == Op::conv;
  const int64_t channels = weights->integers.shape().back();
  Value* sum = nullptr;
  for (int64_t first = 0; first < channels; first += piece) {
    const int64_t count = std::min(piece, channels - first);
    // The last slice is left open, so that an input with too many channels is still refused.
    const int64_t end = first + count < channels ? first + count : INT64_MAX;
    Value& bytes = count < channels ? builder.slice(x.input(0), -1, first, end) : x.input(0);
    Value& matrix = builder.constant(some_channels(*weights, first, count));
    if (count == channels) matrix.name = centred_weights.input(0).name;
    Value& floats =
        builder.emit(is_conv ? Op::quantized_conv : Op::quantized_dense,
                     {&bytes, &matrix, nullptr, nullptr, &builder.scalar(f32, 1), zero_point},
                     is_conv ? product.attributes() : Attributes());
    Value& integers = builder.cast(floats, i32);
    sum = sum != nullptr ? &builder.emit(Op::add, {sum, &integers}) : &integers;
  }
  return sum;
}

/// Returns null unless it is a matmul whose sums are too short to outgrow a float32.
Value* in_floats(Node& product, const Node& a, const Node& b) {
  const Type& left = product.input(0).type;
  if (product.op() != Op::matmul || !left.ranked() || left.rank() < 2) return nullptr;
  const Size depth = left.size(left.rank() - (product.attributes().flag("transpose_a") ? 2 : 1));
  if (!less_equal(depth, static_cast<int64_t>(most_mass / 255)).holds()) return nullptr;
  Builder builder(product);
  builder.folding = false;
  const auto floats = [&](const Node& centring) {
    return &builder.emit(Op::dequantize, centring.inputs(),
                         centring.attributes().with({{"to", f32}}));
  };
  return &builder.cast(builder.emit(Op::matmul, {floats(a), floats(b)}, product.attributes()), i32);
}

void lower(Node& product) {
  Node* a = centring_of(product.input(0));
  Node* b = centring_of(product.input(1));
  if (a == nullptr || b == nullptr) return;
  Value* sums = by_int8_gemm(product, *a, *b);
  if (sums == nullptr) sums = in_floats(product, *a, *b);
  if (sums == nullptr) return;
  sums->name = product.output().name;
  sums->type = product.output().type;
  product.output().replace_uses_with(*sums);
  product.erase();
  for (Node* centring : {a, b}) {
    if (!centring->erased() && centring->output().uses().empty()) centring->erase();
  }
}

}  // namespace

void lower_integer_products(Module& module) {
  walk(module.body(), [](Node& node) {
    const bool is_product = node.op() == Op::matmul ||
                            (node.op() == Op::conv && node.attributes().integer("groups") <= 1);
    if (is_product && node.inputs().size() == 2 && node.output().element() == i32) lower(node);
  });
}

void round_inputs_where_allowed(Module& module, const OptimizeOptions& options) {
  if (options.rewrite_limit || !is_enabled(rule_named("quantized-product"), options)) return;
  walk(module.body(), [](Node& node) {
    if (may_round_inputs(node) && suits_blockwise_kernels(node)) make_dynamic(node);
  });
}

}  // namespace pith

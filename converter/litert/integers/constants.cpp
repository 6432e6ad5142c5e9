#include "converter/litert/integers/constants.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "converter/litert/model/blocks.h"
#include "optimizer/ir/queries.h"

namespace pith::litert {
namespace {

using enum ElementType;

/// A bias leaves the other half of the accumulator to the products.
constexpr double largest_bias = 0x1p30;

int32_t channel_axis(const Operator& product) {
  return product.builtin == Builtin::depthwise_conv_2d ? 3 : 0;
}

/// Shows the elements of each entry of an axis in turn, until `visit` returns false.
template <class T>
bool all_channels(const Constant& all, int32_t axis, FunctionRef<bool(std::span<const T>)> visit) {
  const Constant rows = all.transposed(moving_axis(std::ssize(all.shape()), axis, 0));
  std::vector<T> row(rows.count() / rows.shape()[0]);
  for (int64_t first = 0; first < rows.count(); first += std::ssize(row)) {
    rows.read(first, std::ssize(row), row.data());
    if (!visit(row)) return false;
  }
  return true;
}

Tensor rounded(Tensor floats, Scales scales, ElementType bytes) {
  const Constant source = *floats.data;
  const int64_t stride = scales.scales.size() == 1
                             ? 1
                             : element_count(std::span(source.shape()).subspan(scales.axis + 1));
  const auto recipe = [=](int64_t first, int64_t count, void* destination) {
    std::vector<float> values(count);
    source.read(first, count, values.data());
    auto* next = static_cast<uint8_t*>(destination);
    for (const float value : values) {
      const int64_t channel = first++ / stride % std::ssize(scales.scales);
      const Grid grid = Grid::of(bytes, scales.scales[channel], scales.zero_points[channel]);
      *next++ = grid.byte(value) + offset_of(bytes);
    }
  };
  floats.element = bytes;
  floats.scales = std::move(scales);
  floats.data = Constant::derived(bytes, source.shape(), recipe);
  return floats;
}

/// Finds the scales of weights that lie on grids without saying so, as they do once a rule has
/// padded or gathered them. A channel of zeros gets the largest of the others' scales.
std::optional<Tensor> recovered_weights(const Tensor& floats, int32_t axis) {
  Scales scales = {{}, std::vector<int64_t>(floats.shape[axis]), axis};
  const auto has_step = [&](std::span<const float> row) {
    const auto [low, high] = std::ranges::minmax(row);
    const float peak = std::max(-low, high);
    const std::optional<float> step = peak == 0 ? 0 : common_step(row, peak, 127);
    scales.scales.push_back(step.value_or(0));
    return step.has_value();
  };
  if (!all_channels<float>(*floats.data, axis, has_step)) return std::nullopt;
  const float largest = std::ranges::max(scales.scales);
  std::ranges::replace(scales.scales, 0.0F, largest > 0 ? largest : 0x1p-16F);
  return rounded(floats, std::move(scales), i8);
}

/// Arm's kernels add two of a channel's products in 16 bits, which two weights of -128 overflow.
bool is_balanced(const Tensor& weights) {
  const auto lacks_least = [](std::span<const std::byte> piece) {
    return std::ranges::count(piece, std::byte{0x80}) == 0;
  };
  const auto has_one = [](std::span<const int8_t> row) {
    return std::ranges::count(row, -128) < 2;
  };
  return weights.data->all_pieces(lacks_least) ||
         all_channels<int8_t>(*weights.data, weights.scales->axis, has_one);
}

/// A channel whose weights are next to nothing beside its bias gets a scale at which the bias fits.
/// Rounding the weights anew then moves each product by under 2^-22 of the bias.
std::optional<Tensor> signed_weights(const Operator& product, const Subgraph& graph,
                                     std::span<const double> least_scales) {
  const Tensor& floats = graph.input(product, 1);
  std::optional<Tensor> weights = symmetric_weights(product, graph);
  const bool is_stored = weights.has_value();
  if (!is_stored) weights = recovered_weights(floats, channel_axis(product));
  if (!weights || !is_balanced(*weights)) return std::nullopt;
  Scales wider = *weights->scales;
  for (size_t channel = 0; channel < least_scales.size(); ++channel) {
    wider.scales[channel] = std::max<float>(wider.scales[channel], least_scales[channel]);
  }
  if (wider != weights->scales) return rounded(floats, std::move(wider), i8);
  // XNNPACK reads nibbles only in a dense layer whose rows are whole bytes.
  if (is_stored && product.builtin == Builtin::fully_connected && is_packed(*floats.data) &&
      floats.shape[1] % 2 == 0) {
    weights->element = i4;
    weights->data = shifted(*weights->data, 0, i4);
  }
  return weights;
}

std::optional<Tensor> unsigned_weights(const Tensor& floats, std::span<const double> least_scales) {
  const std::optional<Tensor> stored = stored_bytes(floats);
  const bool is_known = stored && stored->scales->scales.size() == 1;
  const std::optional<Grid> grid = is_known ? tensor_grid(*stored) : Grid::around(*floats.data);
  if (!grid || (!is_known && !grid->holds(*floats.data)) ||
      std::ranges::any_of(least_scales, [&](double least) { return least > grid->scale; })) {
    return std::nullopt;
  }
  return rounded(floats, *grid, u8);
}

Tensor integer_bias(Tensor bias, Grid operand, const Scales& weights) {
  bias.scales = {weights.scales, std::vector<int64_t>(weights.scales.size())};
  std::vector<float>& units = bias.scales->scales;
  for (float& unit : units) unit *= operand.scale;
  std::vector<int32_t> steps;
  for (const double value : bias.data->reals()) {
    steps.push_back(static_cast<int32_t>(std::round(value / units[steps.size() % units.size()])));
  }
  bias.element = i32;
  bias.data = Constant::of({std::ssize(steps)}, steps);
  return bias;
}

}  // namespace

std::optional<Tensor> stored_bytes(const Tensor& floats) {
  const Quantization* given = floats.data ? floats.data->quantization() : nullptr;
  const std::optional<size_t> axis = given != nullptr ? scaled_axis(*given) : std::nullopt;
  if (!axis) return std::nullopt;
  const Quantization quantization = centred(*given);
  if (quantization.zero_points && quantization.scales.count() > 1) return std::nullopt;
  Tensor bytes = floats;
  bytes.element = i8;
  bytes.scales = scales_along(*axis, quantization);
  bytes.data = shifted(quantization.integers, 0, i8);
  const auto is_usable = [](float scale) { return scale > 0 && std::isnormal(scale); };
  if (!std::ranges::all_of(bytes.scales->scales, is_usable)) return std::nullopt;
  return bytes;
}

std::optional<Tensor> symmetric_weights(const Operator& product, const Subgraph& graph) {
  std::optional<Tensor> bytes = stored_bytes(graph.input(product, 1));
  if (!bytes || bytes->scales->zero_points[0] != 0) return std::nullopt;
  Scales& scales = *bytes->scales;
  const int32_t axis = channel_axis(product);
  if (scales.scales.size() > 1 && scales.axis != axis) return std::nullopt;
  scales.axis = axis;
  scales.scales.resize(bytes->shape[axis], scales.scales[0]);
  scales.zero_points.resize(bytes->shape[axis]);
  return bytes;
}

Tensor rounded(const Tensor& floats, Grid grid, ElementType bytes) {
  return rounded(floats, scales_of(grid, bytes), bytes);
}

size_t bias_operand(const Operator& product) {
  return product.builtin == Builtin::transpose_conv ? 3 : 2;
}

std::optional<IntegerParameters> integer_parameters(const Operator& product, const Subgraph& graph,
                                                    Grid operand, ElementType bytes) {
  const Tensor& floats = graph.input(product, 1);
  const size_t place = bias_operand(product);
  const Tensor* bias = place < product.inputs.size() ? &graph.input(product, place) : nullptr;
  if (!floats.data || floats.data->count() == 0 || (bias && !bias->data)) return std::nullopt;

  std::vector<double> least_scales = bias != nullptr ? bias->data->reals() : std::vector<double>();
  for (double& each : least_scales) {
    each = std::max(std::abs(each) / largest_bias, 2.0 * FLT_MIN) / operand.scale;
    if (!(each < FLT_MAX)) return std::nullopt;
  }
  const std::optional<Tensor> weights = bytes == i8 ? signed_weights(product, graph, least_scales)
                                                    : unsigned_weights(floats, least_scales);
  if (!weights) return std::nullopt;
  if (bias == nullptr) return IntegerParameters{*weights};
  return IntegerParameters{*weights, integer_bias(*bias, operand, *weights->scales)};
}

}  // namespace pith::litert

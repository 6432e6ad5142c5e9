// Convolutions and dense layers from bytes to bytes.
//
// The runtime has a GEMM and a depthwise kernel. Other products are first said as one of those, by
// moving their weights about.
#include <algorithm>
#include <cmath>

#include "converter/pith/bytes/families.h"
#include "converter/pith/bytes/grid.h"
#include "converter/weights/panels.h"
#include "optimizer/ir/quantization.h"
#include "runtime_stub/kernels/work.h"
#include "runtime_stub/simd/integer_operands.h"

namespace pith::bytes {
namespace {

using enum ElementType;

using runtime::divide_up;

/// Where a unit of the sums is no more than this part of a step, rounding them hardly shows.
constexpr double negligible = 0x1p-19;

std::vector<int64_t> list_or(const Attributes& attributes, std::string_view name, size_t count,
                             int64_t usual) {
  const std::span given = attributes.integers(name);
  return given.empty() ? std::vector(count, usual) : std::vector(given.begin(), given.end());
}

/// Signed bytes with a scale and a zero point for each output channel, and the bias.
struct Filters {
  static std::optional<Filters> of(const Node& product) {
    const Constant* weights = product.input(1).constant();
    const Value* bias = product.optional_input(2);
    if (weights == nullptr || !has_bytes_per_channel(*weights) ||
        (bias != nullptr && bias->constant() == nullptr)) {
      return {};
    }
    const Quantization& quantization = *weights->quantization();
    if (quantization.minimums) return {};
    const int middle = quantization.integers.element() == u8 ? 128 : 0;

    Filters filters{weights->shape(), std::vector<int8_t>(weights->count())};
    quantization.integers.read(0, weights->count(), filters.bytes.data());
    for (int8_t& byte : filters.bytes) byte = static_cast<int8_t>(byte - middle);
    const std::vector<double> scales = quantization.scales.reals();
    const std::vector<int64_t> zeros = quantization.zero_points
                                           ? quantization.zero_points->integers()
                                           : std::vector<int64_t>(scales.size());
    for (int64_t row = 0; row < filters.rows(); ++row) {
      filters.scales.push_back(static_cast<float>(scales[row / quantization.block[0]]));
      filters.zeros.push_back(static_cast<int8_t>(zeros[row / quantization.block[0]] - middle));
    }
    filters.bias =
        bias != nullptr ? bias->constant()->reals() : std::vector<double>(filters.rows());
    return filters;
  }

  int64_t rows() const { return shape[0]; }
  int64_t columns() const { return std::ssize(bytes) / rows(); }
  std::span<const int64_t> window() const { return shape.range(1, shape.size() - 1); }

  /// Returns filters of another shape, whose rows are these over and over. `column_of` says where
  /// each weight is in its old row, or that it is zero.
  Filters rearranged(
      const Shape& other,
      FunctionRef<std::optional<int64_t>(int64_t row, int64_t column)> column_of) const {
    Filters result{other, std::vector<int8_t>(element_count(other))};
    const int64_t width = result.columns();
    for (int64_t row = 0; row < result.rows(); ++row) {
      const int64_t source = row % rows();
      result.scales.push_back(scales[source]);
      result.zeros.push_back(zeros[source]);
      result.bias.push_back(bias[source]);
      for (int64_t column = 0; column < width; ++column) {
        const std::optional<int64_t> old = column_of(row, column);
        result.bytes[row * width + column] = old ? bytes[source * columns() + *old] : zeros[source];
      }
    }
    return result;
  }

  /// Returns filters without zero points, each row of which is two terms that add up to the old
  /// one, or only that. A weight of 255 has no such terms, so a row that could have one is negated.
  Filters as_terms() const {
    if (std::ranges::count(zeros, 0) == rows()) return *this;
    Filters result{shape, {}, scales, std::vector<int8_t>(rows()), bias};
    result.shape[1] *= 2;
    for (int64_t row = 0; row < rows(); ++row) {
      const int sign = zeros[row] == INT8_MIN ? -1 : 1;
      result.scales[row] *= static_cast<float>(sign);
      for (const int term : {0, 1}) {
        for (const int8_t byte : std::span(bytes).subspan(row * columns(), columns())) {
          result.bytes.push_back(static_cast<int8_t>((sign * (byte - zeros[row]) + term) >> 1));
        }
      }
    }
    return result;
  }

  /// Rounds a row's weights again, to a larger scale.
  void coarsen(int64_t row, float scale) {
    for (int8_t& byte : std::span(bytes).subspan(row * columns(), columns())) {
      byte = static_cast<int8_t>(std::lround((byte - zeros[row]) * double{scales[row]} / scale) +
                                 zeros[row]);
    }
    scales[row] = scale;
  }

  Constant weights() const {
    Shape block = shape;
    Shape counts(shape.size(), 1);
    std::swap(block[0], counts[0]);
    return Constant::dequantized({Constant::of(shape, bytes), block, Constant::of(counts, scales),
                                  Constant::of(counts, zeros)});
  }

  Shape shape;
  std::vector<int8_t> bytes;
  std::vector<float> scales = {};
  std::vector<int8_t> zeros = {};
  std::vector<double> bias = {};
};

/// Emits products from one grid to another. Each function returns nothing where integers cannot do.
class ProductEmitter {
 public:
  ProductEmitter(const Node& product, Grid from, const Target& to, double allowed_error)
      : name_(product.input(1).name), from_(from), to_(to), allowed_error_(allowed_error) {}

  std::optional<Formula> dense(const Formula& x, const Filters& filters) const {
    return emit_product(Op::integer_dense, x, filters, {});
  }

  std::optional<Formula> conv(const Formula& x, const Filters& filters, Attributes window) const {
    const int64_t groups = std::max<int64_t>(window.integer("groups"), 1);
    if (groups > 1 && groups == filters.rows() && filters.shape.back() == 1 &&
        filters.window().size() <= 2) {
      return depthwise(x, filters, window);
    }
    // Small groups share a panel, with zeros where they meet each other's inputs.
    const int64_t outputs = filters.rows() / groups;
    int64_t merged = std::max<int64_t>(panel_rows / outputs, 1);
    while (groups % merged != 0) --merged;
    const int64_t depth = filters.shape.back();
    Shape shape = filters.shape;
    shape.back() *= merged;
    const auto column_of = [&](int64_t row, int64_t column) {
      const bool is_own = column / depth % merged == row / outputs % merged;
      return is_own ? std::optional(column / shape.back() * depth + column % depth) : std::nullopt;
    };
    window.set({"groups", groups / merged});
    return emit_product(Op::integer_conv, x,
                        merged > 1 ? filters.rearranged(shape, column_of) : filters, window);
  }

  /// The outputs that are a stride apart are an ordinary convolution. This makes all such phases at
  /// once, as channels, and then moves them to their places.
  std::optional<Formula> conv_transpose(const Formula& x, const Filters& filters,
                                        const Attributes& given) const {
    const auto axes = std::ssize(filters.window());
    const std::vector<int64_t> strides = list_or(given, "strides", axes, 1);
    const std::vector<int64_t> pads = list_or(given, "pads", 2 * axes, 0);
    const std::vector<int64_t> extra = list_or(given, "output_padding", axes, 0);
    if (given.integer("groups") > 1 || given.integer("padding") != 0 || axes > 3 ||
        list_or(given, "dilations", axes, 1) != std::vector<int64_t>(axes, 1) ||
        std::ranges::min(pads) < 0) {
      return {};
    }
    Shape shape = filters.shape;
    std::vector<int64_t> margins(2 * axes);
    std::vector<int64_t> surplus(axes);
    for (int64_t i = 0; i < axes; ++i) {
      const int64_t taps = divide_up(filters.window()[i], strides[i]);
      const int64_t beyond = taps * strides[i] - filters.window()[i] + pads[axes + i] - extra[i];
      const int64_t further = divide_up(std::max<int64_t>(-beyond, 0), strides[i]);
      shape[0] *= strides[i];
      shape[i + 1] = taps;
      margins[i] = taps - 1;
      margins[axes + i] = taps - 1 + further;
      surplus[i] = beyond + further * strides[i];
    }
    if (element_count(shape) > 16 * std::ssize(filters.bytes)) return {};
    const auto column_of = [&](int64_t row, int64_t column) -> std::optional<int64_t> {
      int64_t phase = row / filters.rows();
      int64_t step = shape.back();
      int64_t old = column % step;
      column /= step;
      for (int64_t i = axes; i-- > 0; phase /= strides[i], column /= shape[i + 1]) {
        const int64_t tap =
            (shape[i + 1] - 1 - column % shape[i + 1]) * strides[i] + phase % strides[i];
        if (tap >= filters.window()[i]) return {};
        old += tap * std::exchange(step, step * filters.window()[i]);
      }
      return old;
    };
    std::optional<Formula> y = conv(x, filters.rearranged(shape, column_of), {{"pads", margins}});
    if (!y) return {};
    y = depth_to_space(*y, strides, filters.rows());
    for (int64_t i = 0; i < axes; ++i) {
      if (pads[i] == 0 && surplus[i] == 0) continue;
      y = y->with(y->builder().slice(*y, i + 1, pads[i], surplus[i] > 0 ? -surplus[i] : INT64_MAX));
    }
    return y;
  }

 private:
  static Formula depth_to_space(const Formula& x, const std::vector<int64_t>& blocks,
                                int64_t channels) {
    const auto axes = std::ssize(blocks);
    std::vector<int64_t> order = {0};
    Formula::List sizes = {x.size(0)};
    for (int64_t i = 0; i < axes; ++i) {
      order.insert(order.end(), {1 + i, 1 + axes + i});
      sizes.push_back(x.size(1 + i) * x.integers({blocks[i]}));
    }
    order.push_back(1 + 2 * axes);
    sizes.push_back(x.integers({channels}));
    return x.reshape({x.shape(0, -1), x.integers(blocks), sizes.back()})
        .transpose(order)
        .reshape(sizes);
  }

  /// A single axis is taken as the width of an image with one line.
  std::optional<Formula> depthwise(const Formula& x, const Filters& filters,
                                   const Attributes& given) const {
    const bool is_line = filters.window().size() == 1;
    const int64_t height = is_line ? 1 : filters.window().front();
    const int64_t width = filters.window().back();
    const auto column_of = [&](int64_t, int64_t column) {
      const int64_t line = column / 4 / width * 4 + column % 4;
      return line < height ? std::optional(line * width + column / 4 % width) : std::nullopt;
    };
    const auto for_image = [&](std::string_view name, int64_t usual, size_t count) {
      std::vector<int64_t> list = list_or(given, name, count * filters.window().size(), usual);
      for (size_t i = 0; is_line && i < count; ++i) list.insert(list.begin() + 2 * i, usual);
      return Attribute{name, list};
    };
    const std::optional<Formula> y = emit_product(
        Op::integer_depthwise, is_line ? x.unsqueeze({1}) : x,
        filters.rearranged({filters.rows(), divide_up(height, 4), width, 4}, column_of).as_terms(),
        {{"window", std::vector{height, width}},
         for_image("strides", 1, 1),
         for_image("dilations", 1, 1),
         for_image("pads", 0, 2),
         {"padding", given.integer("padding")}});
    return y && is_line ? y->squeeze({1}) : y;
  }

  std::optional<Formula> emit_product(Op op, const Formula& x, Filters filters,
                                      const Attributes& window) const {
    if (filters.columns() > runtime::most_int8_columns) return {};
    const double room = INT32_MAX - 255.0 * 255 * static_cast<double>(filters.columns());
    const int64_t padded = panel_count(filters.rows()) * panel_rows;
    std::vector<int32_t> bias(padded);
    std::vector<int32_t> multipliers(padded);
    for (int64_t row = 0; row < filters.rows(); ++row) {
      const double ratio = double{from_.scale} / to_.grid.scale;
      const double steps = filters.bias[row] / to_.grid.scale;
      // A dead channel's weights are so tiny that its bias would not fit, or have no multiplier.
      const double least = std::max(std::abs(steps) / room, multiplier_unit);
      if (std::abs(ratio * filters.scales[row]) < 2 * least && 2 * least < negligible) {
        filters.coarsen(row, static_cast<float>(2 * least / ratio));
      }
      const double factor = ratio * filters.scales[row];
      const std::optional<int32_t> multiplier = multiplier_for(factor);
      if (!multiplier || (makes_ties(factor) && std::abs(factor) > negligible)) return {};
      // The bias makes up for the multiplier's rounding.
      const double unit = *multiplier * multiplier_unit;
      const double units = std::round(steps / unit);
      const bool is_near =
          std::abs(units * unit - steps) <= allowed_error_ + std::abs(steps) * 0x1p-21;
      if (!(std::abs(units) <= room) || !is_near) return {};
      bias[row] = static_cast<int32_t>(units);
      multipliers[row] = *multiplier;
    }
    const Formula weights = x.constant(filters.weights());
    weights.value().name = name_;
    return x.apply(op,
                   {weights, x.constant(Constant::of({padded}, bias)),
                    x.constant(Constant::of({padded}, multipliers)),
                    x.constant(sums_in_panels(*weights.value().constant()))},
                   window.with(to_.attributes()).with({{"x_zero", int64_t{from_.zero}}}));
  }

  std::string name_;
  Grid from_;
  const Target& to_;
  double allowed_error_;
};

// quantize(conv(dequantize(x), W of 8 bits)) -> integer_conv(x, W), and the other products
Results product_of_bytes(const Match& match) {
  std::optional<Target> to = Target::of(match.node);
  const Node* product = to ? to->producer() : nullptr;
  if (product == nullptr) return {};
  const Op op = product->op();
  const bool is_fused = op == Op::quantized_dense || op == Op::quantized_conv;
  if ((!is_fused && !product->has(trait::epilogue)) || product->optional_input(3) != nullptr ||
      !to->absorb(product->attributes())) {
    return {};
  }
  const auto from = is_fused ? Source::of(*product) : Source::behind(product->input(0));
  const auto filters = from ? Filters::of(*product) : std::nullopt;
  if (!filters) return {};

  const ProductEmitter emitter(*product, from->grid, *to,
                               match.builder.allows(Tier::fast) ? 0.5 : most_error);
  const Formula x = from->as_signed(match.builder);
  Attributes window;
  for (const Attribute& each : product->attributes()) {
    if (info(Op::activation).find_attribute(each.name) == nullptr) window.set(each);
  }
  const std::optional<Formula> y = filters->window().empty() ? emitter.dense(x, *filters)
                                   : op == Op::conv_transpose
                                       ? emitter.conv_transpose(x, *filters, window)
                                       : emitter.conv(x, *filters, window);
  return y ? to->finish(*y) : Results();
}

}  // namespace

Rule product_rule() {
  return rule("product-of-bytes",
              "quantize(conv(dequantize(x), W of 8 bits)) -> integer_conv(x, W)", {Op::quantize},
              product_of_bytes);
}

void store_weight_sums(const Module& module) {
  constexpr size_t position = 6;
  walk(module.body(), [](Node& node) {
    if (node.op() != Op::quantized_dense && node.op() != Op::quantized_conv) return;
    const Constant* weights = node.input(1).constant();
    if (weights == nullptr || !has_bytes_per_channel(*weights)) return;
    Values operands = node.inputs();
    operands.resize(position + 1);
    operands[position] = &node.module().constant(sums_in_panels(*weights));
    node.set_inputs(operands);
  });
}

}  // namespace pith::bytes

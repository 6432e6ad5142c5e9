// Convolutions and dense layers from bytes to bytes.
//
// The runtime has a GEMM and a depthwise kernel. Other products are first said as one of those, by
// moving their weights about.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "converter/pith/bytes/ends.h"
#include "converter/pith/bytes/families.h"
#include "converter/pith/bytes/filters.h"
#include "converter/weights/panels.h"
#include "optimizer/ir/quantization.h"
#include "runtime_stub/kernels/work.h"
#include "runtime_stub/simd/integer_operands.h"

namespace pith::bytes {
namespace {

using runtime::divide_up;

/// Where a unit of the sums is no more than this part of a step, rounding them hardly shows.
constexpr double negligible = 0x1p-19;
/// This part of a bias is lost to the float32 numbers that give it.
constexpr double bias_precision = 0x1p-21;

/// The depthwise kernel copies all that lies between a line's taps.
bool is_compact(const Attributes& window) {
  constexpr int64_t widest_gap = 512;
  return std::ranges::all_of(std::array{"strides", "dilations"}, [&](std::string_view name) {
    return window.integers(name).empty() || window.integers(name).back() <= widest_gap;
  });
}

std::vector<int64_t> list_or(const Attributes& attributes, std::string_view name, size_t count,
                             int64_t usual) {
  const std::span given = attributes.integers(name);
  return given.empty() ? std::vector(count, usual) : std::vector(given.begin(), given.end());
}

/// Emits products from one grid to another. Each function returns nothing where integers cannot do.
class ProductEmitter {
 public:
  ProductEmitter(std::string name, Grid from, const Target& to, double allowed_error)
      : name_(std::move(name)), from_(from), to_(to), allowed_error_(allowed_error) {}

  std::optional<Formula> dense(const Formula& x, const Filters& filters) const {
    return emit_product(Op::integer_dense, x, filters, {});
  }

  std::optional<Formula> conv(const Formula& x, const Filters& filters, Attributes window) const {
    const int64_t groups = std::max<int64_t>(window.integer("groups"), 1);
    if (groups > 1 && groups == filters.rows() && filters.shape.back() == 1 &&
        filters.window().size() <= 2 && is_compact(window)) {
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
    std::vector<int64_t> pads = list_or(given, "pads", 2 * axes, 0);
    const std::vector<int64_t> extra = list_or(given, "output_padding", axes, 0);
    const auto padding = given.choice<Padding>("padding");
    for (int64_t i = 0; padding != Padding::given && i < axes; ++i) {
      const int64_t total = filters.window()[i] + extra[i] - strides[i];
      pads[i] = padding == Padding::same_upper ? total / 2 : total - total / 2;
      pads[axes + i] = total - pads[i];
    }
    if (given.integer("groups") > 1 || !given.integers("output_shape").empty() || axes > 3 ||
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

  /// Scales and shifts each channel of an image by itself.
  std::optional<Formula> scaling(const Formula& x, std::span<const double> slopes,
                                 std::span<const double> offsets) const {
    std::vector<int> weights;
    for (size_t row = 0; row < slopes.size(); ++row) {
      const std::optional<int> weight =
          weight_for(slopes[row] * from_.scale / to_.grid.scale, offsets[row] / to_.grid.scale);
      if (!weight) return {};
      weights.push_back(*weight);
    }
    const int64_t terms = divide_up(std::ranges::max(weights), INT8_MAX);
    Filters filters{{std::ssize(weights), terms, 1, 4}, {}};
    for (size_t row = 0; row < weights.size(); ++row) {
      for (int64_t term = 0; term < terms; ++term) {
        const auto share = static_cast<int8_t>((weights[row] + term) / terms);
        filters.bytes.insert(filters.bytes.end(), {share, 0, 0, 0});
      }
      filters.scales.push_back(static_cast<float>(slopes[row] / weights[row]));
    }
    filters.zeros.resize(weights.size());
    filters.bias.assign(offsets.begin(), offsets.end());
    return emit_product(Op::integer_depthwise, x, filters,
                        {{"window", std::vector<int64_t>{1, 1}}});
  }

 private:
  /// Returns the least weight that cuts a slope into units of which the offset is nearly a whole
  /// number, or nothing if some byte's result is a tie. Both are in steps of the result.
  std::optional<int> weight_for(double slope, double offset) const {
    constexpr int most_terms = 32;
    for (int byte = INT8_MIN; byte <= INT8_MAX; ++byte) {
      const double steps = slope * (byte - from_.zero_point) + offset;
      if (steps - std::floor(steps) == 0.5) return {};
    }
    for (int weight = 1; weight <= most_terms * INT8_MAX; ++weight) {
      const double unit = std::abs(slope) / weight;
      if (unit <= negligible) return weight;
      const bool is_near = std::abs(std::remainder(offset, unit)) <= allowed_error_ / 2;
      if (is_near && unit < 0.5 && !makes_ties(static_cast<float>(unit))) return weight;
    }
    return {};
  }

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
          std::abs(units * unit - steps) <= allowed_error_ + std::abs(steps) * bias_precision;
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
                   window.with(to_.attributes()).with({{"x_zero", int64_t{from_.zero_point}}}));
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

  const ProductEmitter emitter(product->input(1).name, from->grid, *to,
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

/// A `cast` gives the floats that bytes stand for by themselves, as those of pixels do.
std::optional<Source> bytes_behind(const Value& floats) {
  const Node* cast = floats.producer(Op::cast);
  if (cast == nullptr || !is_byte(cast->input(0).element())) return Source::behind(floats);
  return Source{&cast->input(0), Grid::of(cast->input(0).element(), 1, 0)};
}

/// A few channels would leave most of a panel empty, so neighbours in a line then count as one.
std::optional<Formula> scale_image(const ProductEmitter& emitter, const Formula& x,
                                   const AffineRun& run) {
  const int64_t channels = std::ssize(run.slopes);
  if (channels >= panel_rows) return emitter.scaling(x, run.slopes, run.offsets);
  const int64_t joined = panel_rows / std::gcd<int64_t>(channels, panel_rows);
  std::vector<double> slopes;
  std::vector<double> offsets;
  for (int64_t copy = 0; copy < joined; ++copy) {
    slopes.insert(slopes.end(), run.slopes.begin(), run.slopes.end());
    offsets.insert(offsets.end(), run.offsets.begin(), run.offsets.end());
  }
  const bool divides = x.type().size(2).constant().value_or(1) % joined == 0;
  const Formula groups = (x.size(2) + x.integers({joined - 1})) / x.integers({joined});
  const Formula width = groups * x.integers({joined});
  const Formula padded = divides ? x : x.pad(2, 0, width - x.size(2));
  const std::optional<Formula> scaled = emitter.scaling(
      padded.reshape({x.shape(0, 2), groups, x.integers({joined * channels})}), slopes, offsets);
  if (!scaled) return {};
  const Formula y = scaled->reshape({x.shape(0, 2), width, x.integers({channels})});
  // The reshape gives a width that has a name that name back.
  return divides ? y : y.slice(2, 0, x.size(2)).reshape({x.shape()});
}

// quantize((dequantize(q) - m) * s) -> integer_depthwise(q) of one tap, where m or s is by channel
Results scale_bytes(const Match& match) {
  const std::optional<Target> to = Target::of(match.node);
  const Node* last = to ? to->producer() : nullptr;
  const auto run = last != nullptr && is_affine(*last) ? AffineRun::ending_in(*last) : std::nullopt;
  const auto from = run && run->axis ? bytes_behind(*run->source) : std::nullopt;
  if (!from || !match.y().ranked() || match.rank() > 4) return {};

  const int64_t rank = match.rank();
  const int64_t axis = rank + *run->axis;
  const Formula x = from->as_signed(match.builder)
                        .transpose(moving_axis(rank, axis, rank - 1))
                        .unsqueeze(consecutive(0, 4 - rank));
  const ProductEmitter emitter("", from->grid, *to, most_error);
  const std::optional<Formula> y = scale_image(emitter, x, *run);
  if (!y) return {};
  return to->finish(
      y->squeeze(consecutive(0, 4 - rank)).transpose(moving_axis(rank, rank - 1, axis)));
}

}  // namespace

std::vector<Rule> product_rules() {
  return {
      rule("product-of-bytes", "quantize(conv(dequantize(x), W of 8 bits)) -> integer_conv(x, W)",
           {Op::quantize}, product_of_bytes),
      rule("scale-bytes", "quantize((dequantize(q) - m) * s) -> integer_depthwise(q) of one tap",
           {Op::quantize}, scale_bytes),
  };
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

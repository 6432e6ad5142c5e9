// One sweep backwards finds the grid to which each float ends up rounded. One sweep forwards knows
// the bytes that hold each float, and has an operator write bytes once its operands are bytes and
// its result has a grid. A DEQUANTIZE follows each such operator, and is pruned unless some reader
// stays on floats.
#include "converter/litert/integers/integer_graph.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "converter/litert/integers/constants.h"
#include "converter/litert/integers/kernels.h"
#include "converter/litert/integers/saturation.h"

namespace pith::litert {
namespace {

using enum ElementType;
using B = Builtin;

/// How many steps of its result a constant operand's rounding may cost an operator at worst.
constexpr double most_steps_lost = 2;

/// Returns how many terms a SUM or a BATCH_MATMUL adds for each result, and 1 for other operators.
double term_count(const Operator& op, const Subgraph& graph) {
  const std::vector<int32_t>& sizes = graph.input(op, 0).signature;
  const auto most = [&](int64_t axis) -> double {
    const int32_t size = sizes[axis < 0 ? axis + sizes.size() : axis];
    return size < 0 ? INT32_MAX : size;
  };
  if (op.builtin == B::batch_matmul) return most(op.options.flag("transpose_a") ? -2 : -1);
  if (op.builtin != B::sum) return 1;
  const std::optional<Constant>& axes = graph.input(op, 1).data;
  double count = axes ? 1 : INT32_MAX;
  for (const int64_t axis : axes ? axes->integers() : std::vector<int64_t>()) count *= most(axis);
  return count;
}

/// The kernels on u8 are older, and serve only where weights have a zero point and no channel has
/// a scale of its own.
ElementType working_type(const Subgraph& graph) {
  ElementType type = i8;
  for (const Operator& op : graph.operators) {
    if (byte_kernel(op.builtin, i8) != ByteKernel::multiplies) continue;
    const std::optional<Tensor> weights = stored_bytes(graph.input(op, 1));
    if (weights && weights->scales->scales.size() > 1) return i8;
    if (weights && weights->scales->zero_points[0] != 0) type = u8;
  }
  return type;
}

/// Returns for each tensor whether anything but DEQUANTIZE reads it, and so sees its type.
std::vector<bool> find_exposed(const Subgraph& graph) {
  std::vector<bool> exposed(graph.tensors.size());
  for (const TensorId id : graph.outputs) exposed[id] = true;
  for (const Operator& op : graph.operators) {
    if (op.builtin == B::dequantize || op.builtin == B::shape) continue;
    for (const TensorId id : op.inputs) exposed[id] = true;
  }
  return exposed;
}

Constant reciprocals(const Constant& divisors) {
  std::vector<double> values = divisors.reals();
  for (double& value : values) value = 1 / value;
  return Constant::of_reals(f32, divisors.shape(), values);
}

class Converter {
 public:
  explicit Converter(Subgraph& graph)
      : graph_(graph),
        type_(working_type(graph)),
        targets_(target_grids(graph)),
        is_exposed_(find_exposed(graph)) {}

  void run() {
    for (Operator& op : std::exchange(graph_.operators, {})) {
      for (TensorId& id : op.inputs) id = same_as_.contains(id) ? same_as_.at(id) : id;
      if (op.builtin == B::dequantize) note_bytes(op);
      if (op.builtin == B::quantize ? !quantize(op) : !convert(op)) graph_.operators.push_back(op);
    }
    graph_.prune();
    clamp_before_rounding(graph_);
  }

 private:
  Grid grid(TensorId bytes) const { return tensor_grid(graph_.tensors[bytes]); }
  Grid grid_behind(TensorId floats) const { return grid(bytes_of_.at(floats)); }
  const std::optional<Constant>& constant(TensorId id) const { return graph_.tensors[id].data; }

  /// Adds an operator that writes bytes in the shape of `like`, and returns them.
  TensorId emit(Operator op, TensorId like, Grid grid) {
    Tensor bytes = graph_.tensors[like];
    bytes.element = type_;
    bytes.scales = scales_of(grid, type_);
    op.outputs = {graph_.add(std::move(bytes))};
    return graph_.operators.emplace_back(std::move(op)).outputs[0];
  }

  TensorId requantized(TensorId bytes, Grid wanted) {
    if (graph_.tensors[bytes].element == type_ && grid(bytes) == wanted) return bytes;
    return emit({B::quantize, {bytes}}, bytes, wanted);
  }

  TensorId bytes_on(TensorId floats, Grid wanted) {
    if (constant(floats)) return graph_.add(rounded(graph_.tensors[floats], wanted, type_));
    return requantized(bytes_of_.at(floats), wanted);
  }

  void note_bytes(const Operator& dequantize) {
    const TensorId bytes = dequantize.inputs[0];
    if (!twins_.contains(bytes)) twins_[bytes] = requantized(bytes, grid(bytes));
    bytes_of_[dequantize.outputs[0]] = twins_.at(bytes);
  }

  /// Has a QUANTIZE read bytes if it can. Returns whether those make it needless.
  bool quantize(Operator& op) {
    const TensorId id = op.outputs[0];
    Tensor& result = graph_.tensors[id];
    if (!is_exposed_[id]) {
      result.scales = scales_of(grid(id), type_);
      result.element = type_;
    }
    if (!bytes_of_.contains(op.inputs[0])) return false;
    const TensorId bytes = op.inputs[0] = bytes_of_.at(op.inputs[0]);
    if (grid(bytes) != grid(id)) return false;
    twins_[id] = bytes;
    if (result.element != type_) return false;
    if (const auto port = std::ranges::find(graph_.outputs, id); port != graph_.outputs.end()) {
      // Each port is a tensor of its own.
      if (std::ranges::count(graph_.inputs, bytes) + std::ranges::count(graph_.outputs, bytes) > 0)
        return false;
      graph_.tensors[bytes].name = result.name;
      *port = bytes;
    }
    same_as_[id] = bytes;
    return true;
  }

  /// Returns whether it has added operators on bytes in place of this one.
  bool convert(const Operator& op) {
    const ByteKernel kernel = byte_kernel(op.builtin, type_);
    if (kernel == ByteKernel::none) return false;
    const auto is_ready = [&](size_t operand) {
      const Tensor& x = graph_.input(op, operand);
      return bytes_of_.contains(op.inputs[operand]) ||
             (x.data && x.element == f32 && (kernel == ByteKernel::picks || has_two_sides(op)));
    };
    if (!std::ranges::all_of(data_operands(op), is_ready)) return false;
    if (kernel == ByteKernel::observes) {
      graph_.operators.emplace_back(op).inputs[0] = bytes_of_.at(op.inputs[0]);
      return true;
    }
    const std::optional<TensorId> bytes = result_of(op, kernel, targets_[op.outputs[0]]);
    if (!bytes) return false;
    bytes_of_[op.outputs[0]] = *bytes;
    graph_.operators.push_back({B::dequantize, {*bytes}, {}, op.outputs, op.has_effect});
    return true;
  }

  static bool has_two_sides(const Operator& op) { return data_operands(op).size() == 2; }

  std::optional<TensorId> result_of(const Operator& op, ByteKernel kernel,
                                    std::optional<Grid> target) {
    if (kernel == ByteKernel::picks) return pick(op, target);
    if (kernel == ByteKernel::clamps) return clamp(op, target);
    if (kernel == ByteKernel::rescales && has_two_sides(op)) return combine(op, target);
    if (!target) return std::nullopt;
    if (kernel == ByteKernel::multiplies) return multiply(op, *target);
    const Grid own = kernel == ByteKernel::squashes ? forced_grid(op.builtin)
                     : kernel == ByteKernel::blends ? grid_behind(op.inputs[0])
                                                    : *target;
    // LiteRT refuses to load a HARD_SWISH that magnifies so much.
    const bool is_refused =
        op.builtin == B::hard_swish && grid_behind(op.inputs[0]).scale >= 127 * own.scale;
    const double slope = std::max(std::abs(op.options.real("alpha")), 1.0F);
    const bool wraps =
        kernel == ByteKernel::rescales &&
        !fits_32_bits(grid_behind(op.inputs[0]).scale * slope, 255, term_count(op, graph_), own);
    if (is_refused || wraps || !is_fine_enough(own, *target)) return std::nullopt;
    Operator on_bytes = op;
    on_bytes.inputs[0] = bytes_of_.at(op.inputs[0]);
    return emit(on_bytes, op.outputs[0], own);
  }

  /// Returns the grid that all of an operator's data are on, if none of them is a constant.
  std::optional<Grid> shared_grid(const Operator& op) const {
    std::optional<Grid> shared;
    for (const size_t operand : data_operands(op)) {
      const TensorId x = op.inputs[operand];
      if (constant(x) || shared.value_or(grid_behind(x)) != grid_behind(x)) return std::nullopt;
      shared = grid_behind(x);
    }
    return shared;
  }

  std::optional<TensorId> pick(Operator op, std::optional<Grid> target) {
    const std::optional<Grid> shared = shared_grid(op);
    if (!shared && !target) return std::nullopt;
    const Grid own = shared ? *shared : *target;
    const auto is_byte = [&](size_t operand, int byte) {
      const std::optional<Constant>& number = constant(op.inputs[operand]);
      return number && number->shape().empty() && own.byte(number->real(0)) == byte;
    };
    if ((op.builtin == B::minimum && is_byte(1, 127)) ||
        (op.builtin == B::maximum && is_byte(1, -128))) {
      return bytes_on(op.inputs[0], own);
    }
    for (const size_t operand : data_operands(op)) {
      op.inputs[operand] = bytes_on(op.inputs[operand], own);
    }
    return emit(op, op.outputs[0], own);
  }

  /// A grid's own ends do most clamping. For the rest XNNPACK has no kernel but in a sum, so a zero
  /// is added.
  std::optional<TensorId> clamp(const Operator& op, std::optional<Grid> target) {
    if (!target && op.builtin != B::relu) return std::nullopt;
    const TensorId x = op.inputs[0];
    const Grid own = target.value_or(grid_behind(x));
    const auto [activation, low, high] = *clamp_of(op.builtin);
    if (own.byte(low) == -128 && own.byte(high) == 127) return bytes_on(x, own);
    const TensorId zero = bytes_on(graph_.add(Constant::of<float>({}, {0})), own);
    const TensorId bytes =
        fits_16_bits(grid_behind(x).reach(), own) ? bytes_of_.at(x) : bytes_on(x, own);
    return emit({B::add, {bytes, zero}, {{"activation", activation}}}, x, own);
  }

  /// Scaling by a positive number changes only the grid, so it needs no target.
  std::optional<Grid> scaled_grid(const Operator& op, size_t side) const {
    const Constant& factor = *constant(op.inputs[side]);
    if (op.builtin != B::mul || factor.count() != 1 || op.options.integer("activation") != 0) {
      return std::nullopt;
    }
    Grid scaled = grid_behind(op.inputs[1 - side]);
    scaled.scale *= static_cast<float>(factor.real(0));
    return scaled.scale > 0 && std::isnormal(scaled.scale) ? std::optional(scaled) : std::nullopt;
  }

  /// Returns a grid for a constant operand, if rounding it costs the result little.
  std::optional<Grid> operand_grid(const Operator& op, size_t side, Grid result) const {
    const Constant& values = *constant(op.inputs[side]);
    const bool adds = op.builtin == B::add || op.builtin == B::sub;
    // XNNPACK adds no terms whose steps are much finer than their sum's.
    const std::optional<Grid> own = Grid::around(values, adds ? result.scale / 512 : 0);
    if (!own || own->holds(values)) return own;
    const double gain = adds ? 1 : grid_behind(op.inputs[1 - side]).reach();
    const bool is_cheap = own->error(values) * gain <= most_steps_lost * result.scale;
    return is_cheap && op.builtin != B::batch_matmul ? own : std::nullopt;
  }

  std::optional<TensorId> combine(Operator op, std::optional<Grid> target) {
    if (constant(op.inputs[0]) && constant(op.inputs[1])) return std::nullopt;
    if (op.builtin == B::div) {
      if (!constant(op.inputs[1])) return std::nullopt;
      op.builtin = B::mul;
      op.inputs[1] = graph_.add(reciprocals(*constant(op.inputs[1])));
    }
    std::array<Grid, 2> grids{};
    for (size_t side = 0; side < 2; ++side) {
      std::optional<Grid> own;
      if (!constant(op.inputs[side])) {
        own = grid_behind(op.inputs[side]);
      } else {
        if (!target) target = scaled_grid(op, side);
        if (target) own = operand_grid(op, side, *target);
      }
      if (!own) return std::nullopt;
      grids[side] = *own;
    }
    const double reach = op.builtin == B::mul ? grids[0].reach() * grids[1].reach()
                         : op.builtin == B::add || op.builtin == B::sub
                             ? grids[0].reach() + grids[1].reach()
                             : 0;
    if (!target || !fits_16_bits(reach, *target)) return std::nullopt;
    const double unit = double{grids[0].scale} *
                        (op.builtin == B::prelu ? std::max(grids[1].scale, 1.0F) : grids[1].scale);
    if (reach == 0 && !fits_32_bits(unit, 255 * 255, term_count(op, graph_), *target))
      return std::nullopt;
    op.inputs = {bytes_on(op.inputs[0], grids[0]), bytes_on(op.inputs[1], grids[1])};
    return emit(op, op.outputs[0], *target);
  }

  std::optional<TensorId> multiply(Operator product, Grid target) {
    TensorId& x = product.inputs[data_operands(product)[0]];
    const auto parameters = integer_parameters(product, graph_, grid_behind(x), type_);
    if (!parameters) return std::nullopt;
    // XNNPACK takes a product whose unit is 256 steps, and then fails to prepare it.
    const float unit = grid_behind(x).scale * std::ranges::max(parameters->weights.scales->scales);
    if (unit >= 255 * target.scale) return std::nullopt;
    const Constant& weights = *parameters->weights.data;
    const int64_t terms = weights.count() / graph_.output(product).shape.back();
    double largest = 255.0 * 255 * static_cast<double>(terms);
    if (parameters->bias) {
      const auto [low, high] = std::ranges::minmax(parameters->bias->data->reals());
      largest += std::max(-low, high);
    }
    if (!fits_32_bits(unit, largest, 1, target)) return std::nullopt;
    x = bytes_of_.at(x);
    product.inputs[1] = graph_.add(parameters->weights);
    if (parameters->bias) product.inputs[bias_operand(product)] = graph_.add(*parameters->bias);
    return emit(product, product.outputs[0], target);
  }

  Subgraph& graph_;
  /// The bytes between the operators are all of this type.
  ElementType type_;
  std::vector<std::optional<Grid>> targets_;
  std::vector<bool> is_exposed_;
  std::map<TensorId, TensorId> bytes_of_;
  /// Maps bytes of either type to the same values in the working type.
  std::map<TensorId, TensorId> twins_;
  /// Maps the result of a needless QUANTIZE to the tensor that takes its place.
  std::map<TensorId, TensorId> same_as_;
};

}  // namespace

void compute_on_bytes(Subgraph& graph) {
  const auto has_scales = [](const Tensor& tensor) { return tensor.scales.has_value(); };
  if (std::ranges::any_of(graph.tensors, has_scales)) Converter(graph).run();
}

}  // namespace pith::litert

#include "converter/onnx/importers/expert_weights.h"

#include <algorithm>

#include "converter/onnx/importers/packed_integers.h"
#include "converter/onnx/importers/packed_weights.h"
#include "optimizer/ir/quantization.h"

namespace pith {
namespace {

using enum ElementType;

ElementType read_integer_type(NodeImport& node, const LayerOperands& operands) {
  const int64_t bits = node.integer(fmt::format("{}_expert_weight_bits", operands.name),
                                    node.integer("expert_weight_bits", 4));
  return packed_type(node, bits, "experts");
}

Shape fixed_shape_of(NodeImport& node, size_t index, std::string_view role) {
  const std::optional<Shape> shape = node.input(index).type.fixed_shape();
  if (!shape) node.unsupported("{} must have fixed sizes. Give them with --shape", role);
  return *shape;
}

/// Reads an operand that must have this many elements, as one of this shape.
Formula shaped_term(NodeImport& node, size_t index, std::string_view role, const Shape& shape) {
  const Shape given = fixed_shape_of(node, index, role);
  if (element_count(given) != element_count(shape)) {
    node.invalid("{} should have the shape {}, not {}", role, to_string(shape), to_string(given));
  }
  const Formula term = input_term(node, index);
  return term.reshape({term.integers({shape.begin(), shape.end()})});
}

/// The integers of one of QMoE's layers. Each row has one scale, or one for each block.
class QuantizedStack {
 public:
  QuantizedStack(NodeImport& node, const LayerOperands& operands, const Shape& shape)
      : node_(node),
        operands_(operands),
        element_(read_integer_type(node, operands)),
        shape_(shape),
        parameters_(shape.range(0, 2)),
        block_(shape[2]),
        allows_byte_inputs_(asks_for_int8_accuracy(node)) {
    const int64_t block = node.integer("block_size", 0);
    const Shape scales = fixed_shape_of(node, *operands.scales, "the scales");
    if (scales.size() != 3 || scales[2] == 0) return;
    block_ = block > 0 ? std::min(block, shape[2]) : parts_of(shape[2], scales[2]);
    parameters_.push_back(parts_of(shape[2], block_));
  }

  Formula values() const {
    const auto is_constant = [&](size_t index) {
      const Value* operand = node_.optional_input(index);
      return operand == nullptr || operand->constant() != nullptr;
    };
    const bool all_constant = is_constant(operands_.weights) && is_constant(*operands_.scales) &&
                              is_constant(operands_.zero_points);
    return all_constant ? of_constants() : of_inputs();
  }

 private:
  int bits() const { return info(element_).bits; }
  Shape blocks() const { return {shape_[0], shape_[1], parts_of(shape_[2], block_)}; }
  Shape packed(Shape shape) const {
    shape.back() = parts_of(shape.back() * bits(), 8);
    return shape;
  }

  Formula of_constants() const {
    const Constant bytes = shaped_input(node_, operands_.weights, "the weights", packed(shape_));
    const Constant scales = float_input(node_, *operands_.scales, "the scales", parameters_);
    const Constant zeros = packed_zero_points(node_, operands_.zero_points, element_, parameters_);
    const Quantization quantization = {.integers = unpacked(bytes, element_, shape_[2]),
                                       .block = {1, 1, block_},
                                       .scales = scales.reshaped(blocks()),
                                       .zero_points = zeros.reshaped(blocks()),
                                       .allows_byte_inputs = allows_byte_inputs_};
    return input_term(node_, 0).constant(Constant::dequantized(quantization));
  }

  /// Each run unpacks all the experts.
  Formula of_inputs() const {
    const auto integers = [&](size_t index, std::string_view role, const Shape& shape) {
      return unpacked_floats(shaped_term(node_, index, role, packed(shape)), bits())
          .slice(-1, 0, static_cast<double>(shape.back()));
    };
    const auto for_each_column = [&](const Formula& parameters) {
      const Formula block_of =
          parameters.integers({shape_[2]}).iota() / static_cast<double>(block_);
      return parameters.reshape({parameters.shape(0, 2), -1}).gather(block_of, 2);
    };
    Formula zeros = 1 << (bits() - 1);
    if (node_.optional_input(operands_.zero_points) != nullptr) {
      zeros = for_each_column(integers(operands_.zero_points, "the zero points", parameters_));
    }
    const Formula scales = shaped_term(node_, *operands_.scales, "the scales", parameters_);
    return (integers(operands_.weights, "the weights", shape_) - zeros) *
           for_each_column(scales.cast(f32));
  }

  NodeImport& node_;
  LayerOperands operands_;
  ElementType element_;
  Shape shape_;
  /// The shape of the scales, and of the zero points before they are packed.
  Shape parameters_;
  int64_t block_;
  bool allows_byte_inputs_;
};

/// Returns some rows of one expert from a stack of [experts, rows, ...], without copying them.
Constant rows_of(const Constant& stack, int64_t expert, const LayerPart& part) {
  if (const Quantization* whole = stack.quantization();
      whole != nullptr && whole->block[0] == 1 && whole->block[1] == 1) {
    Quantization own = *whole;
    own.integers = rows_of(own.integers, expert, part);
    own.block = Shape(own.block.range(1, own.block.size()));
    own.scales = rows_of(own.scales, expert, part);
    if (own.zero_points) own.zero_points = rows_of(*own.zero_points, expert, part);
    if (own.minimums) own.minimums = rows_of(*own.minimums, expert, part);
    return Constant::dequantized(std::move(own));
  }
  Shape shape(stack.shape().range(1, stack.shape().size()));
  const int64_t columns = element_count(shape) / shape[0];
  const int64_t rows = shape[0] /= part.count;
  const int64_t outer = part.interleaved ? rows : 1;
  return stack.reshaped({stack.shape()[0], outer, part.count, rows / outer * columns})
      .sliced(0, expert, 1)
      .sliced(2, part.index, 1)
      .reshaped(shape);
}

Formula rows_of(const Formula& stack, int64_t expert, const LayerPart& part) {
  if (const Constant* constant = stack.value().constant()) {
    return stack.constant(rows_of(*constant, expert, part));
  }
  const Formula rows = stack.at(0, expert);
  const Formula count = rows.integers({part.count});
  if (part.interleaved) return rows.split_axis(0, rows.size(0) / count).at(1, part.index);
  return rows.split_axis(0, count).at(0, part.index);
}

}  // namespace

Shape stored_shape(NodeImport& node, const LayerOperands& operands) {
  const std::string role = fmt::format("the weights of {}", operands.name);
  Shape shape = fixed_shape_of(node, operands.weights, role);
  if (shape.size() != 3 || element_count(shape) == 0) {
    node.invalid("{} should be a matrix for each expert, not of the shape {}", role,
                 to_string(shape));
  }
  if (operands.scales) shape[2] *= 8 / info(read_integer_type(node, operands)).bits;
  return shape;
}

StackedLayer::StackedLayer(NodeImport& node, const LayerOperands& operands, const Shape& shape)
    : name_(node.input(operands.weights).name) {
  // Early exports name the last two axes the other way round, over the same elements.
  const Shape stored = stored_shape(node, operands);
  const bool is_packed = stored != fixed_shape_of(node, operands.weights, "the weights");
  if (stored != shape && (is_packed || stored != Shape{shape[0], shape[2], shape[1]})) {
    node.invalid("the weights of {} should unpack to the shape {}, not {}", operands.name,
                 to_string(shape), to_string(stored));
  }
  const Formula weights = operands.scales
                              ? QuantizedStack(node, operands, shape).values()
                              : shaped_term(node, operands.weights, "the weights", shape).cast(f32);
  weights_ = &weights.value();
  if (node.optional_input(operands.bias) == nullptr) return;
  bias_ = &shaped_term(node, operands.bias, "the bias", {shape[0], shape[1]}).cast(f32).value();
}

Formula StackedLayer::apply(const Formula& x, int64_t expert, const LayerPart& part) const {
  Formula::List operands = {rows_of(x.with(*weights_), expert, part)};
  if (Value& matrix = operands[0]; matrix.constant() != nullptr) {
    matrix.name = fmt::format("{}.{}{}", name_, expert, part.name);
  }
  if (bias_ != nullptr) operands.push_back(rows_of(x.with(*bias_), expert, part));
  return x.apply(Op::dense, operands);
}

}  // namespace pith

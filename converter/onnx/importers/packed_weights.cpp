#include "converter/onnx/importers/packed_weights.h"

#include <algorithm>
#include <array>

#include "converter/onnx/importers/microsoft.h"
#include "converter/onnx/importers/packed_integers.h"
#include "optimizer/ir/quantization.h"

namespace pith {
namespace {

using enum ElementType;

/// Reads the type of the integers that are packed into bytes.
ElementType read_packed_type(NodeImport& node) {
  return packed_type(node, node.integer("bits", 4), "weights");
}

/// Returns the columns in the order of their blocks if g_idx scatters those, and else nothing.
std::vector<int64_t> column_order(NodeImport& node, int64_t columns, int64_t block) {
  if (node.optional_input(4) == nullptr) return {};
  std::vector<int64_t> blocks = node.constant_input(4, "g_idx").integers();
  if (std::ssize(blocks) < columns) node.invalid("g_idx needs an entry for each of K columns");
  std::vector<int64_t> order = consecutive(0, columns);
  std::ranges::stable_sort(order, {}, [&](int64_t column) { return blocks[column]; });
  for (int64_t i = 0; i < columns; ++i) {
    if (blocks[order[i]] != i / block) node.unsupported("g_idx makes blocks of uneven sizes");
  }
  return std::ranges::is_sorted(order) ? std::vector<int64_t>() : order;
}

/// What bitsandbytes's codes stand for: its 4-bit float, and quantiles of the normal distribution.
constexpr std::array<std::array<float, 16>, 2> bnb4_values = {{
    {0, 1.0F / 192, 2.0F / 3, 1, 1.0F / 3, 0.5F, 1.0F / 6, 0.25F, -0.0F, -1.0F / 192, -2.0F / 3, -1,
     -1.0F / 3, -0.5F, -1.0F / 6, -0.25F},
    {-1, -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F, -0.091050036F, 0,
     0.0795803F, 0.1609302F, 0.2461123F, 0.33791524F, 0.44070983F, 0.562617F, 0.72295684F, 1},
}};

/// MatMulNBits's matrix, each of whose rows is quantized in blocks.
struct BlockedMatrix {
  explicit BlockedMatrix(NodeImport& node)
      : rows(read_count(node, "N")),
        columns(read_count(node, "K")),
        block(read_count(node, "block_size")),
        element(read_packed_type(node)),
        allows_byte_inputs(asks_for_int8_accuracy(node)) {
    if (block % 4 != 0) node.invalid("block_size cannot be {}", block);
    if (node.flag("weight_prepacked")) {
      node.unsupported("its weights are laid out for a GPU. Export the model for the CPU");
    }
  }

  Shape blocks() const { return {rows, parts_of(columns, block)}; }
  Shape bytes() const { return {rows, blocks()[1] * parts_of(block * info(element).bits, 8)}; }

  int64_t rows;
  int64_t columns;
  int64_t block;
  ElementType element;
  bool allows_byte_inputs;
};

/// The weights keep their integers.
Formula product_with_constant(NodeImport& node, Formula x, const BlockedMatrix& layout) {
  const Shape blocks = layout.blocks();
  const Constant packed = shaped_input(node, 1, "the weights", layout.bytes());
  const std::vector<int64_t> order = column_order(node, layout.columns, layout.block);
  Quantization weights{unpacked(packed, layout.element, layout.columns, order),
                       {1, std::min(layout.block, layout.columns)},
                       float_input(node, 2, "the scales", blocks)};
  if (const Value* zeros = node.optional_input(3); zeros != nullptr && is_real(zeros->element())) {
    std::vector<double> minimums = shaped_input(node, 3, "the zero points", blocks).reals();
    for (int64_t i = 0; i < std::ssize(minimums); ++i) minimums[i] *= -weights.scales.real(i);
    weights.minimums = Constant::of_reals(f32, blocks, minimums);
  } else {
    weights.zero_points = packed_zero_points(node, 3, layout.element, blocks);
  }

  weights.allows_byte_inputs = layout.allows_byte_inputs;

  if (!order.empty()) x = x.gather(x.integers(order), -1);
  const Formula matrix = x.constant(Constant::dequantized(weights));
  matrix.value().name = node.input(1).name;
  return x.apply(Op::dense, {matrix});
}

/// Multiplies by an adapter's weights, which each run unpacks. Without an adapter they are empty.
Formula product_with_inputs(NodeImport& node, const Formula& x, const BlockedMatrix& layout) {
  const int bits = info(layout.element).bits;
  const Formula omitted = equals(input_term(node, 1).count(), 0);
  const auto operand = [&](size_t index, int64_t rows, int64_t width) {
    const Formula flat = input_term(node, index).flattened();
    const Formula missing = where(omitted, x.integers({rows * width}) - flat.size(0), 0);
    return flat.pad(0, 0, missing).reshape({x.integers({rows, width})});
  };
  const Formula columns = x.integers({layout.columns});
  Formula block_of = columns.iota() / x.integers({layout.block});
  if (const std::optional<Formula> given = optional_term(node, 4)) {
    block_of = where(omitted, 0, given->cast(i64).pad(0, 0, columns - given->size(0)));
  }

  const int64_t rows = layout.rows;
  const int64_t blocks = layout.blocks()[1];
  Formula zero_points = 1 << (bits - 1);
  if (const Value* given = node.optional_input(3)) {
    zero_points = is_real(given->element())
                      ? operand(3, rows, blocks).cast(f32)
                      : unpacked_floats(operand(3, rows, parts_of(blocks * bits, 8)), bits);
    zero_points = zero_points.gather(block_of, 1);
  }
  const Formula integers = unpacked_floats(operand(1, rows, layout.bytes()[1]), bits);
  const Formula scales = operand(2, rows, blocks).cast(f32).gather(block_of, 1);
  const Formula matrix = (integers.slice(1, 0, columns) - zero_points) * scales;
  return where(omitted, 0, matmul(x, matrix.transpose({1, 0})));
}

Formula blocked_product(NodeImport& node, const Formula& x, const BlockedMatrix& layout) {
  bool is_constant = true;
  for (const size_t index : {1, 2, 3, 4}) {
    const Value* operand = node.optional_input(index);
    is_constant &= operand == nullptr || operand->constant() != nullptr;
  }
  if (node.input(1).type.is_surely_empty()) {
    return x.scalar(0).expand({x.shape(0, -1), x.integers({layout.rows})});
  }
  return is_constant ? product_with_constant(node, x, layout)
                     : product_with_inputs(node, x, layout);
}

/// GatherBlockQuantized's table, which is quantized in blocks along one axis.
struct BlockedTable {
  explicit BlockedTable(NodeImport& node) : codes(node.constant_input(0, "the table")) {
    if (codes.count() == 0 || size_of(codes.element()) > 1 || codes.element() == boolean) {
      node.invalid("the table cannot be {}", to_string(node.input(0).type));
    }
    node.ignore("bits");
    if (codes.element() == u8) {
      const ElementType element = read_packed_type(node);
      codes = unpacked(codes, element, codes.shape().back() * 8 / info(element).bits);
    }
    const size_t rank = codes.shape().size();
    gathered = node.axis_in(node.integer("gather_axis", 0), rank);
    quantized = node.axis_in(node.integer("quantize_axis", 1), rank);
    block = codes.shape()[quantized];
    if (node.integer("block_size", 128) == 0 && is_real(codes.element())) return;
    block = std::min(block, read_count(node, "block_size", 128));
  }

  Shape blocks() const {
    Shape shape = codes.shape();
    shape[quantized] = parts_of(shape[quantized], block);
    return shape;
  }

  /// Integers, or floats of 4 or 8 bits.
  Constant codes;
  size_t gathered = 0;
  size_t quantized = 0;
  int64_t block = 0;
};

Formula gather_integers(NodeImport& node, const BlockedTable& table, const Formula& indices) {
  const Shape blocks = table.blocks();
  const ElementType element = table.codes.element();
  Quantization quantization{table.codes, Shape(blocks.size(), 1),
                            float_input(node, 2, "the scales", blocks)};
  quantization.block[table.quantized] = table.block;
  if (node.input(0).element() == u8) {
    quantization.zero_points = packed_zero_points(node, 3, element, blocks);
  } else if (node.optional_input(3) != nullptr) {
    quantization.zero_points = shaped_input(node, 3, "the zero points", blocks);
    if (quantization.zero_points->element() != element) {
      node.invalid("the zero points must be of the table's type");
    }
  }
  const Formula values = indices.constant(Constant::dequantized(quantization));
  values.value().name = node.input(0).name;
  return values.gather(indices, static_cast<int64_t>(table.gathered));
}

/// The table stays as small as it is, and each run scales what it has gathered.
Formula gather_floats(NodeImport& node, const BlockedTable& table, const Formula& indices) {
  const Shape& shape = table.codes.shape();
  const Shape blocks = table.blocks();
  const Shape given = node.constant_input(2, "the scales").shape();
  for (size_t axis = 0; axis < blocks.size(); ++axis) {
    if (given.size() == blocks.size() && (given[axis] == blocks[axis] || given[axis] == 1))
      continue;
    node.invalid("the scales should have the shape {}, not {}", to_string(blocks),
                 to_string(given));
  }
  const auto block_of = [&](size_t axis, const Formula& entries) {
    const int64_t sharing = given[axis] == 1          ? shape[axis]
                            : axis == table.quantized ? table.block
                                                      : 1;
    return entries / static_cast<double>(sharing);
  };
  const auto gathered = static_cast<int64_t>(table.gathered);
  const auto quantized = static_cast<int64_t>(table.quantized);
  Formula scales = input_term(node, 2).gather(block_of(table.gathered, indices), gathered);
  if (quantized != gathered) {
    const Formula entries = indices.integers({shape[table.quantized]}).iota();
    scales = scales.gather(block_of(table.quantized, entries),
                           quantized < gathered ? quantized : quantized - std::ssize(shape));
  }
  return input_term(node, 0).gather(indices, gathered).cast(f32) * scales.cast(f32);
}

}  // namespace

Formula unpacked_floats(const Formula& bytes, int bits) {
  std::vector<double> shifts;
  for (int shift = 0; shift < 8; shift += bits) shifts.push_back(shift);
  const Formula shifted = bytes.unsqueeze({-1}).apply(Op::shift_right, {bytes.reals(shifts)});
  return (shifted & ((1 << bits) - 1)).cast(f32).merge_axes(-2);
}

void import_matmul_nbits(NodeImport& node) {
  const Formula x = input_term(node, 0);
  const Formula y = blocked_product(node, x.cast(f32), BlockedMatrix(node));
  node.set_output(with_bias(node, y, 5).cast(x.element()));
}

void import_matmul_bnb4(NodeImport& node) {
  node.ignore("training_mode");
  const Shape shape = {read_count(node, "N"), read_count(node, "K")};
  const int64_t block = read_count(node, "block_size");
  const int64_t kind = node.integer("quant_type");
  if (kind != 0 && kind != 1) node.invalid("quant_type cannot be {}", kind);
  const int64_t total = element_count(shape);
  const Constant bytes = shaped_input(node, 1, "the weights", {parts_of(total, 2)});
  const Constant scales = float_input(node, 2, "absmax", {parts_of(total, block)});
  const Constant weights =
      Constant::derived(f32, shape, [=](int64_t first, int64_t count, void* destination) {
        const auto* codes = static_cast<const uint8_t*>(bytes.data());
        const auto* factors = static_cast<const float*>(scales.data());
        for (int64_t i = first; i < first + count; ++i) {
          const int code = i % 2 == 0 ? codes[i / 2] >> 4 : codes[i / 2] & 15;
          static_cast<float*>(destination)[i - first] =
              bnb4_values[kind][code] * factors[i / block];
        }
      });
  node.warn("bitsandbytes's 4-bit codes are stored as floats. --weights makes them small again");
  const Formula x = input_term(node, 0);
  const Formula matrix = x.constant(weights);
  const Formula y = layer_product(x, node.flag("transB", true) ? matrix.transpose({1, 0}) : matrix);
  node.set_output(y.cast(x.element()));
}

// An index that is out of range gives zeros.
void import_gather_block_quantized(NodeImport& node) {
  const BlockedTable table(node);
  const Shape& shape = table.codes.shape();
  const auto size = static_cast<double>(shape[table.gathered]);
  const Formula given = input_term(node, 1);
  const Formula inside = (-size <= given) & (given < size);
  const Formula indices = where(inside, where(given < 0, given + size, given), 0);
  const Formula values = is_real(table.codes.element()) ? gather_floats(node, table, indices)
                                                        : gather_integers(node, table, indices);
  const auto inner_axes = static_cast<int64_t>(shape.size() - table.gathered - 1);
  const Formula kept = inside.unsqueeze(consecutive(-inner_axes, inner_axes));
  node.set_output(where(kept, values, 0).cast(node.input(2).element()));
}

}  // namespace pith

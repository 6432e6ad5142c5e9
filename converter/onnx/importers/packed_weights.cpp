#include "converter/onnx/importers/packed_weights.h"

#include <algorithm>
#include <array>

#include "converter/onnx/importers/microsoft.h"
#include "optimizer/ir/quantization.h"

namespace pith {
namespace {

using enum ElementType;

int64_t read_size(NodeImport& node, std::string_view name, std::optional<int64_t> fallback = {}) {
  const int64_t size = node.integer(name, fallback);
  if (size <= 0 || size > INT32_MAX) node.invalid("{} cannot be {}", name, size);
  return size;
}

/// The type of the integers that are packed into bytes.
ElementType read_packed_type(NodeImport& node) {
  const int64_t bits = node.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) {
    node.unsupported("weights of {} bits are not supported. Quantize to 2, 4 or 8", bits);
  }
  return bits == 2 ? u2 : bits == 4 ? u4 : u8;
}

int64_t parts_of(int64_t size, int64_t part) { return (size + part - 1) / part; }

/// An operand that must have this many elements, as one of this shape.
Constant shaped_input(NodeImport& node, size_t index, std::string_view role, const Shape& shape) {
  const Constant& constant = node.constant_input(index, role);
  if (constant.count() != element_count(shape)) {
    node.invalid("{} should have the shape {}, not {}", role, to_string(shape),
                 to_string(constant.shape()));
  }
  return constant.reshaped(shape);
}

/// The first `width` integers of each line along the last axis, which fill bytes from the low end.
/// `order`, if given, says which of them each column takes.
Constant unpacked(const Constant& bytes, ElementType element, int64_t width,
                  const std::vector<int64_t>& order = {}) {
  if (bytes.element() != u8) throw TypeError("packed integers must be given as bytes");
  Shape shape = bytes.shape();
  const int64_t line_bytes = std::exchange(shape.back(), width);
  const int bits = info(element).bits;
  return Constant::derived(element, shape, [=](int64_t first, int64_t count, void* destination) {
    const auto* line = static_cast<const uint8_t*>(bytes.data()) + first / width * line_bytes;
    int64_t column = first % width;
    for (uint8_t& integer : std::span(static_cast<uint8_t*>(destination), count)) {
      const int64_t bit = (order.empty() ? column : order[column]) * bits;
      integer = line[bit >> 3] >> (bit & 7) & ((1 << bits) - 1);
      if (++column == width) {
        column = 0;
        line += line_bytes;
      }
    }
  });
}

/// The packed zero points at `index`, or else the middle of the integers' range.
Constant packed_zero_points(NodeImport& node, size_t index, ElementType element, Shape shape) {
  const int bits = info(element).bits;
  if (node.optional_input(index) == nullptr) {
    return Constant::derived(element, shape, [bits](int64_t, int64_t count, void* destination) {
      std::fill_n(static_cast<uint8_t*>(destination), count, 1 << (bits - 1));
    });
  }
  const int64_t width = std::exchange(shape.back(), parts_of(shape.back() * bits, 8));
  return unpacked(shaped_input(node, index, "the zero points", shape), element, width);
}

Constant float_input(NodeImport& node, size_t index, std::string_view role, const Shape& shape) {
  return shaped_input(node, index, role, shape).as_floats();
}

/// The columns in the order of their blocks, where g_idx scatters those. Else nothing.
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

}  // namespace

void import_matmul_nbits(NodeImport& node) {
  // It allows less precise arithmetic, and asks for none.
  node.ignore("accuracy_level");
  const int64_t rows = read_size(node, "N");
  const int64_t columns = read_size(node, "K");
  const int64_t block = read_size(node, "block_size");
  const ElementType element = read_packed_type(node);
  const Shape blocks = {rows, parts_of(columns, block)};
  const Shape bytes = {rows, blocks[1] * parts_of(block * info(element).bits, 8)};
  if (block % 4 != 0) node.invalid("block_size cannot be {}", block);

  const Constant packed = shaped_input(node, 1, "the weights", bytes);
  const std::vector<int64_t> order = column_order(node, columns, block);
  Quantization weights{unpacked(packed, element, columns, order),
                       {1, std::min(block, columns)},
                       float_input(node, 2, "the scales", blocks)};
  if (const Value* zeros = node.optional_input(3); zeros != nullptr && is_real(zeros->element())) {
    std::vector<double> minimums = shaped_input(node, 3, "the zero points", blocks).reals();
    for (int64_t i = 0; i < std::ssize(minimums); ++i) minimums[i] *= -weights.scales.real(i);
    weights.minimums = Constant::of_reals(f32, blocks, minimums);
  } else {
    weights.zero_points = packed_zero_points(node, 3, element, blocks);
  }

  Formula x = input_term(node, 0).cast(f32);
  if (!order.empty()) x = x.gather(x.integers(order), -1);
  const Formula matrix = x.constant(Constant::dequantized(weights));
  matrix.value().name = node.input(1).name;
  node.set_output(with_bias(node, x.apply(Op::dense, {matrix}), 5).cast(node.input(0).element()));
}

void import_matmul_bnb4(NodeImport& node) {
  node.ignore("training_mode");
  const Shape shape = {read_size(node, "N"), read_size(node, "K")};
  const int64_t block = read_size(node, "block_size");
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

void import_gather_block_quantized(NodeImport& node) {
  Constant integers = node.constant_input(0, "the table");
  const size_t rank = integers.shape().size();
  const size_t axis = node.axis_in(node.integer("quantize_axis", 1), rank);
  const int64_t block = read_size(node, "block_size", 128);
  const ElementType packed_type = read_packed_type(node);
  const bool packed = integers.element() == u8;
  if (integers.count() == 0 || !is_integer(integers.element()) || size_of(integers.element()) > 1) {
    node.invalid("the table cannot be {}", to_string(node.input(0).type));
  }
  if (packed) {
    integers =
        unpacked(integers, packed_type, integers.shape().back() * 8 / info(packed_type).bits);
  }

  Shape blocks = integers.shape();
  blocks[axis] = parts_of(blocks[axis], block);
  Quantization table{integers, Shape(rank, 1), float_input(node, 2, "the scales", blocks)};
  table.block[axis] = std::min(block, integers.shape()[axis]);
  if (packed) {
    table.zero_points = packed_zero_points(node, 3, packed_type, blocks);
  } else if (node.optional_input(3) != nullptr) {
    table.zero_points = shaped_input(node, 3, "the zero points", blocks);
    if (table.zero_points->element() != integers.element()) {
      node.invalid("the zero points must be of the table's type");
    }
  }
  const Formula indices = input_term(node, 1);
  const Formula values = indices.constant(Constant::dequantized(table));
  values.value().name = node.input(0).name;
  node.set_output(
      values.gather(indices, node.integer("gather_axis", 0)).cast(node.input(2).element()));
}

}  // namespace pith

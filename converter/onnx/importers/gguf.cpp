// DequantizePacked, whose formats are the block layouts of GGUF files.
//
// Every term here has a row for each block, and float32 elements unless it is called bytes.

#include <algorithm>
#include <cmath>

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/operands.h"

namespace pith {
namespace {

using enum ElementType;

/// A range of a block's bytes.
struct Bytes {
  Bytes part(int64_t offset, int64_t count) const {
    return {bytes.slice(1, offset, offset + count)};
  }

  Formula as_unsigned() const { return bytes.cast(f32); }
  Formula as_signed() const { return bytes.apply(Op::bitcast, {}, {{"to", i8}}).cast(f32); }

  /// Reads the little-endian float16 or float32 at an offset.
  Formula real(int64_t offset, ElementType element = f16) const {
    const auto count = static_cast<int64_t>(size_of(element));
    const Formula wide = part(offset, count).bytes.cast(u32);
    const Formula shifts = (wide.integers(consecutive(0, count)) * 8).cast(u32);
    const Formula word = wide.apply(Op::shift_left, {shifts}).sum(1, true);
    return word.cast(count == 2 ? u16 : u32).apply(Op::bitcast, {}, {{"to", element}}).cast(f32);
  }

  /// Each run of `run` bytes gives the lowest `bits` of them all, then the next `bits`, and so on.
  Bytes planes(int64_t bits, int64_t run) const {
    const Formula shifts = (bytes.integers(consecutive(0, 8 / bits)) * bits).cast(u8);
    const Formula runs = bytes.split_axis(1, bytes.size(1) / run).unsqueeze({2});
    const Formula shifted = runs.apply(Op::shift_right, {shifts.unsqueeze({1})});
    return {(shifted & ((1 << bits) - 1)).merge_axes(1)};
  }
  Formula codes(int64_t bits, int64_t run) const { return planes(bits, run).as_unsigned(); }

  Formula looked_up(const std::vector<double>& table) const {
    return as_unsigned().reals(table).gather(bytes.cast(i32));
  }

  Formula bytes;
};

/// Applies `op` to each entry of `parameters` and an equal share of the codes.
Formula by_shares(Op op, const Formula& codes, const Formula& parameters) {
  return emit(op, {codes.split_axis(1, parameters.size(1)), parameters.unsqueeze({2})})
      .merge_axes(1);
}
Formula scaled(const Formula& codes, const Formula& scales) {
  return by_shares(Op::mul, codes, scales);
}

Formula five_bit_codes(const Bytes& block, int64_t offset) {
  return block.part(offset + 4, 16).codes(4, 16) + block.part(offset, 4).codes(1, 1) * 16;
}

Formula nonlinear(const Bytes& nibbles) {
  return nibbles.looked_up(
      {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113});
}

/// Returns twice the nibbles' values as 4-bit floats.
Formula doubled_floats(const Bytes& nibbles) {
  return nibbles.looked_up({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12});
}

Formula q4_0(const Bytes& block) { return (block.part(2, 16).codes(4, 16) - 8) * block.real(0); }
Formula q4_1(const Bytes& block) {
  return block.part(4, 16).codes(4, 16) * block.real(0) + block.real(2);
}
Formula q5_0(const Bytes& block) { return (five_bit_codes(block, 2) - 16) * block.real(0); }
Formula q5_1(const Bytes& block) {
  return five_bit_codes(block, 4) * block.real(0) + block.real(2);
}
Formula q8_0(const Bytes& block) { return block.part(2, 32).as_signed() * block.real(0); }
Formula q8_1(const Bytes& block) { return block.part(4, 32).as_signed() * block.real(0); }
Formula q8_k(const Bytes& block) { return block.part(4, 256).as_signed() * block.real(0, f32); }
Formula q1_0(const Bytes& block) { return (block.part(2, 16).codes(1, 1) * 2 - 1) * block.real(0); }
Formula q2_0(const Bytes& block) { return (block.part(2, 16).codes(2, 1) - 1) * block.real(0); }
Formula tq2_0(const Bytes& block) { return (block.part(0, 64).codes(2, 32) - 1) * block.real(64); }
Formula iq4_nl(const Bytes& block) {
  return nonlinear(block.part(2, 16).planes(4, 16)) * block.real(0);
}

Formula q2_k(const Bytes& block) {
  const Formula parameters = block.part(0, 16).codes(4, 16);
  const Formula products =
      scaled(block.part(16, 64).codes(2, 32), parameters.slice(1, 0, 16) * block.real(80));
  return by_shares(Op::sub, products, parameters.slice(1, 16) * block.real(82));
}

Formula q3_k(const Bytes& block) {
  const Formula codes = block.part(32, 64).codes(2, 32) + block.part(0, 32).codes(1, 32) * 4 - 4;
  const Formula scales = block.part(96, 8).codes(4, 8) + block.part(104, 4).codes(2, 4) * 16 - 32;
  return scaled(codes, scales * block.real(108));
}

/// Applies the eight 6-bit scales and minimums that Q4_K and Q5_K keep in twelve bytes.
Formula with_six_bit_parameters(const Bytes& block, const Formula& codes) {
  const Formula nibbles = block.part(12, 4).codes(4, 4);
  const auto parameters = [&](int64_t kind) {
    const Formula own = block.part(4 + 4 * kind, 4).bytes;
    const Formula later =
        nibbles.slice(1, 4 * kind, 4 * kind + 4) + own.apply(Op::shift_right, {6}).cast(f32) * 16;
    return concat({(own & 63).cast(f32), later}, 1) * block.real(2 * kind);
  };
  return by_shares(Op::sub, scaled(codes, parameters(0)), parameters(1));
}

Formula q4_k(const Bytes& block) {
  return with_six_bit_parameters(block, block.part(16, 128).codes(4, 32));
}

Formula q5_k(const Bytes& block) {
  return with_six_bit_parameters(
      block, block.part(48, 128).codes(4, 32) + block.part(16, 32).codes(1, 32) * 16);
}

Formula q6_k(const Bytes& block) {
  const Formula codes = block.part(0, 128).codes(4, 64) + block.part(128, 64).codes(2, 32) * 16;
  return scaled(codes - 32, block.part(192, 16).as_signed() * block.real(208));
}

Formula iq4_xs(const Bytes& block) {
  const Formula scales = block.part(4, 4).codes(4, 1) + block.part(2, 2).codes(2, 1) * 16 - 32;
  return scaled(nonlinear(block.part(8, 128).planes(4, 16)), scales * block.real(0));
}

// A byte is a fraction of 256 whose leading ternary digits are the codes.
Formula tq1_0(const Bytes& block) {
  const auto digits = [&](int64_t offset, int64_t count, const std::vector<double>& powers) {
    const Formula bytes = block.part(offset, count).bytes.unsqueeze({1});
    const Formula fractions = (bytes * bytes.reals(powers).unsqueeze({1})).cast(f32) / 256;
    return (fractions * 3).apply(Op::floor).merge_axes(1);
  };
  const std::vector<double> five = {1, 3, 9, 27, 81};
  const Formula codes =
      concat({digits(0, 32, five), digits(32, 16, five), digits(48, 4, {1, 3, 9, 27})}, 1);
  return (codes - 1) * block.real(52);
}

/// Returns a table of what `meaning` makes of each byte.
std::vector<double> tabulated(double (*meaning)(int byte)) {
  std::vector<double> table(256);
  for (int byte = 0; byte < 256; ++byte) table[byte] = meaning(byte);
  return table;
}

Formula mxfp4(const Bytes& block) {
  const auto half_scales = tabulated([](int byte) { return std::ldexp(1.0, byte - 128); });
  return doubled_floats(block.part(1, 16).planes(4, 16)) * block.part(0, 1).looked_up(half_scales);
}

// A scale is an 8-bit float without a sign, whose NaN counts as 0.
Formula nvfp4(const Bytes& block) {
  const auto half_scales = tabulated([](int byte) {
    const int exponent = (byte >> 3) & 15;
    const int mantissa = (byte & 7) + (exponent > 0 ? 8 : 0);
    return byte == 127 ? 0 : std::ldexp(mantissa, std::max(exponent, 1) - 11);
  });
  return scaled(doubled_floats(block.part(4, 32).planes(4, 8)),
                block.part(0, 4).looked_up(half_scales));
}

struct Format {
  int64_t elements;
  int64_t bytes;
  Formula (*decode)(const Bytes& block);
};

Format read_format(NodeImport& node) {
  if (!node.has("format")) node.invalid("DequantizePacked needs the attribute `format`");
  return node.choice<Format>(
      "format", {{"gguf:q4_0", {32, 18, q4_0}},     {"gguf:q4_1", {32, 20, q4_1}},
                 {"gguf:q5_0", {32, 22, q5_0}},     {"gguf:q5_1", {32, 24, q5_1}},
                 {"gguf:q8_0", {32, 34, q8_0}},     {"gguf:q8_1", {32, 36, q8_1}},
                 {"gguf:q2_k", {256, 84, q2_k}},    {"gguf:q3_k", {256, 110, q3_k}},
                 {"gguf:q4_k", {256, 144, q4_k}},   {"gguf:q5_k", {256, 176, q5_k}},
                 {"gguf:q6_k", {256, 210, q6_k}},   {"gguf:q8_k", {256, 292, q8_k}},
                 {"gguf:iq4_nl", {32, 18, iq4_nl}}, {"gguf:iq4_xs", {256, 136, iq4_xs}},
                 {"gguf:tq1_0", {256, 54, tq1_0}},  {"gguf:tq2_0", {256, 66, tq2_0}},
                 {"gguf:mxfp4", {32, 17, mxfp4}},   {"gguf:nvfp4", {64, 36, nvfp4}},
                 {"gguf:q1_0", {128, 18, q1_0}},    {"gguf:q2_0", {64, 18, q2_0}}});
}

void import_dequantize_packed(NodeImport& node) {
  const Formula x = input_term(node, 0);
  expect_rank(x, 1, "the input");
  if (x.element() != u8) node.invalid("the input must be u8, not {}", name_of(x.element()));
  const Format format = read_format(node);
  const std::vector<int64_t> shape = node.integers("shape");
  if (shape.empty() || std::ranges::min(shape) < 0 || shape.back() % format.elements != 0) {
    node.invalid("the shape must hold sizes, the last a multiple of {}", format.elements);
  }
  const Formula sizes = x.integers(shape);
  const Formula blocks = product_of(sizes) / format.elements;
  const Formula decoded = format.decode({x.reshape({blocks, x.integers({format.bytes})})});
  node.set_output(decoded.reshape({sizes}).cast(node.element("output_dtype", f32)));
}

}  // namespace

std::vector<Importer> gguf_importers() {
  return {{domain::onnx, "DequantizePacked", 29, import_dequantize_packed}};
}

}  // namespace pith

// Pack and Unpack, which are changes of radix: codes make groups, and the groups' bits make words.

#include <bit>
#include <numeric>

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/operands.h"

namespace pith {
namespace {

using enum ElementType;

/// Numbers of `count` digits, the least significant first, which lie along the last axis.
struct Numerals {
  Formula place_values(const Formula& like) const {
    std::vector<int64_t> powers = {1};
    while (std::ssize(powers) < count) powers.push_back(powers.back() * radix);
    return like.integers(powers).cast(like.element());
  }

  Formula to_digits(const Formula& numbers) const {
    if (count == 1) return numbers;
    const Formula shifted = numbers.unsqueeze({-1}) / place_values(numbers);
    return shifted.apply(Op::rem, {static_cast<double>(radix)}).merge_axes(-2);
  }

  /// The last number's missing digits are zeros.
  Formula to_numbers(const Formula& digits) const {
    if (count == 1) return digits;
    const Formula numbers = (digits.size(-1) + (count - 1)) / count;
    const Formula whole = digits.pad(-1, 0, numbers * count - digits.size(-1));
    return (whole.reshape({digits.shape(0, -1), numbers, digits.integers({count})}) *
            place_values(digits))
        .sum(-1);
  }

  int64_t radix;
  int64_t count;
};

Numerals read_codes(NodeImport& node) {
  if (node.has("bits") == (node.has("radix") || node.has("group_size"))) {
    node.invalid("it needs either `bits`, or `radix` and `group_size`");
  }
  if (node.has("bits")) {
    const int64_t bits = node.integer("bits");
    if (bits < 1 || bits > 8) node.invalid("bits must be 1 to 8, not {}", bits);
    return {int64_t{1} << bits, 1};
  }
  const Numerals codes = {node.integer("radix"), node.integer("group_size")};
  if (codes.radix < 2 || codes.radix > 256 || codes.count < 1) {
    node.invalid("there are no groups of {} codes of radix {}", codes.count, codes.radix);
  }
  return codes;
}

/// Groups and words meet in the longest runs of bits of which both have a whole number.
struct Packing {
  Packing(NodeImport& node, ElementType storage) : codes(read_codes(node)) {
    if (storage != u8 && storage != u32) node.invalid("words cannot be {}", name_of(storage));
    int64_t group_values = 1;
    for (int64_t code = 0; code < codes.count; ++code) {
      if (group_values > INT64_MAX / codes.radix) node.invalid("a group does not fit in 63 bits");
      group_values *= codes.radix;
    }
    const int64_t group_bits = std::bit_width(static_cast<uint64_t>(group_values - 1));
    const int64_t word_bits = info(storage).bits;
    const int64_t run = std::gcd(group_bits, word_bits);
    groups = {int64_t{1} << run, group_bits / run};
    words = {int64_t{1} << run, word_bits / run};
    element = group_bits <= word_bits ? storage : i64;

    const size_t rank = node.rank_of(node.input(0));
    swap = consecutive(0, static_cast<int64_t>(rank));
    const size_t axis = node.axis_in(node.integer("axis", -1), rank);
    std::swap(swap[axis], swap.back());
  }

  Numerals codes;
  Numerals groups = {};
  Numerals words = {};
  /// A type that holds any group and any word.
  ElementType element = i64;
  /// The permutation that exchanges the packed axis with the last one.
  std::vector<int64_t> swap;
};

void import_pack(NodeImport& node) {
  const ElementType storage = node.element("output_type", u8);
  const Packing packing(node, storage);
  const Formula codes = input_term(node, 0).transpose(packing.swap).cast(packing.element);
  const Formula runs = packing.groups.to_digits(packing.codes.to_numbers(codes));
  node.set_output(packing.words.to_numbers(runs).cast(storage).transpose(packing.swap));
}

void import_unpack(NodeImport& node) {
  const Packing packing(node, node.input(0).element());
  const Formula words = input_term(node, 0).transpose(packing.swap).cast(packing.element);
  const Formula groups = packing.groups.to_numbers(packing.words.to_digits(words));
  const Formula codes = packing.codes.to_digits(groups).cast(u8);
  node.set_output(codes.slice(-1, 0, input_term(node, 1).flattened()).transpose(packing.swap));
}

}  // namespace

std::vector<Importer> packing_importers() {
  return {
      {domain::onnx, "Pack", 29, import_pack},
      {domain::onnx, "Unpack", 29, import_unpack},
  };
}

}  // namespace pith

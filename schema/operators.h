// Pith's primitives, and what the table in operators.def says of each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>

#include "schema/attributes.h"
#include "schema/choices.h"

namespace pith {

enum class Op : uint8_t {
#define PITH_OPERATOR(name, ...) name,
#define PITH_CONTROL PITH_OPERATOR
#include "schema/operators.def"
#undef PITH_CONTROL
#undef PITH_OPERATOR
};

inline constexpr size_t operator_count =
    std::initializer_list<Op>{
#define PITH_OPERATOR(name, ...) Op::name,
#define PITH_CONTROL PITH_OPERATOR
#include "schema/operators.def"
#undef PITH_CONTROL
#undef PITH_OPERATOR
    }
        .size();

namespace trait {
enum Trait : uint16_t {
  none = 0,
  /// Is never folded, merged, copied or moved: it may give a new result each time, or end a region.
  impure = 1 << 0,
  /// An element of the result depends only on the operands' elements at its broadcast position.
  elementwise = 1 << 1,
  commutative = 1 << 2,
  /// The result is the first operand's bytes. It has a shape rule and no kernel.
  view = 1 << 3,
  /// Only copies elements, bit for bit.
  moves = 1 << 4,
  /// Reads its operands' shapes and never their data.
  shape_only = 1 << 5,
  /// Its kernel sizes its results.
  dynamic = 1 << 6,
  /// Fails on some values of an integer operand: an index out of range, a zero divisor.
  checks_integers = 1 << 7,
  /// Has the operands `x axes` and the attribute `keep_axes`.
  reduction = 1 << 8,
  /// Has the operands `x weights bias residual` and an activation.
  epilogue = 1 << 9,
  /// Takes or makes a sequence or an optional. It has no shape rule: the IR types it.
  container = 1 << 10,
  /// On floats, its last bits depend on the processor's kernel.
  approximate = 1 << 11,
  /// Has no kernel: the IR and the interpreter know it.
  control = 1 << 12,
  /// Sums in half floats where the processor can, and is always `checked`.
  half_product = 1 << 13,
  /// Multiplies bytes by the integers behind its weights, and gives bytes.
  integer_product = 1 << 14,
};
}  // namespace trait

enum class AttributeKind : uint8_t { integer, flag, choice, element, real, integers, text };

/// A piece of the table's text, or of its list of attributes. The table holds no pointers, since a
/// shared library pays for each with a relocation and with writable memory.
struct TablePiece {
  bool operator==(const TablePiece&) const = default;

  uint16_t first = 0;
  uint16_t size = 0;
};

struct AttributeInfo {
  std::string_view name() const;
  /// Returns a choice's alternatives as "first, second, ...".
  std::string_view alternatives() const;
  bool accepts(const AttributeValue& value) const;
  bool operator==(const AttributeInfo&) const = default;

  TablePiece name_piece;
  TablePiece alternatives_piece;
  AttributeKind kind = AttributeKind::integer;
};

/// A set of operand positions. A repeated operand's mark holds for all the later positions.
class OperandSet {
 public:
  constexpr bool contains(size_t position) const {
    return (bits_ >> (position < last ? position : last) & 1) != 0;
  }
  constexpr void insert(size_t position, bool repeated) {
    bits_ |= static_cast<uint8_t>((repeated ? 0xff : 1) << position);
  }

 private:
  static constexpr size_t last = 7;
  uint8_t bits_ = 0;
};

struct OperatorInfo {
  static constexpr int any = -1;

  std::string_view name() const;
  std::span<const AttributeInfo> attributes() const;
  bool has(trait::Trait trait) const { return (traits & trait) != 0; }
  const AttributeInfo* find_attribute(std::string_view attribute) const;
  /// Whether a node may list this many operands, absent ones included.
  bool takes(size_t operands) const {
    return operands >= required_operands && (variadic || operands <= named_operands);
  }

  TablePiece name_piece;
  TablePiece attributes_piece;
  uint16_t traits = 0;
  int8_t results = 0;
  uint8_t required_operands = 0;
  uint8_t named_operands = 0;
  bool variadic = false;
  OperandSet optional_operands = {};
  /// Those whose integers the shape rule reads.
  OperandSet size_operands = {};
  /// Those that the kernel reads in panels.
  OperandSet packed_operands = {};
};

/// The table is indexed by `Op`.
std::span<const OperatorInfo> operator_table();

inline const OperatorInfo& info(Op op) { return operator_table()[static_cast<size_t>(op)]; }
inline std::string_view name_of(Op op) { return info(op).name(); }
inline bool has(Op op, trait::Trait trait) { return info(op).has(trait); }
std::optional<Op> operator_named(std::string_view name);

/// Puts attributes in the table's order, under the table's own names, and drops those at zero.
/// Returns instead the name of one that `op` lacks or that has a value of the wrong kind.
[[nodiscard]] std::optional<std::string_view> canonicalize(Op op, Attributes& attributes);

}  // namespace pith

// Conversions between element types.
#include <cmath>

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/operands.h"

namespace pith {
namespace {

void convert(NodeImport& node, ElementType to) {
  using enum ElementType;
  Formula x = input_term(node, 0);
  const bool saturates = node.flag("saturate", true);
  const auto rounding = node.choice<Rounding>(
      "round_mode",
      {{"up", Rounding::up}, {"down", Rounding::down}, {"nearest", Rounding::nearest}});
  if (x.element() == to || !is_real(to) || info(to).bits != 8) return node.set_output(x.cast(to));

  // Before opset 24, infinities did not saturate in these two types.
  if (node.opset() < 24 && (to == f8e4m3fnuz || to == f8e5m2fnuz) && is_real(x.element())) {
    x = widened(x);
    x = where(x.apply(Op::abs) < INFINITY, x, NAN);
  }
  Attributes attributes = {{"to", to}, {"no_saturation", !saturates}};
  if (to == f8e8m0) attributes.set({"rounding", rounding});
  node.set_output(x.apply(Op::cast, {}, attributes));
}

void import_cast(NodeImport& node) { convert(node, node.element("to")); }

void import_cast_like(NodeImport& node) { convert(node, node.input(1).element()); }

void import_bit_cast(NodeImport& node) {
  const Formula x = input_term(node, 0);
  const ElementType to = node.element("to");
  if (info(to).bits != info(x.element()).bits) {
    node.invalid("the types {} and {} differ in width", name_of(x.element()), name_of(to));
  }
  if (to == x.element()) return node.set_output(x);
  if (info(to).bits >= 8 && to != ElementType::boolean) {
    return node.set_output(x.apply(Op::bitcast, {}, {{"to", to}}));
  }
  // In memory these types take a byte, of which only some values are allowed.
  Formula bits = x.apply(Op::bitcast, {}, {{"to", ElementType::u8}});
  if (!is_real(to)) return node.set_output(bits.cast(to));
  node.set_output(bits.apply(Op::and_, {0xf}).apply(Op::bitcast, {}, {{"to", to}}));
}

}  // namespace

std::vector<Importer> cast_importers() {
  return {
      {domain::onnx, "BitCast", 26, import_bit_cast},
      {domain::onnx, "Cast", 1, import_cast},
      {domain::onnx, "CastLike", 15, import_cast_like},
  };
}

}  // namespace pith

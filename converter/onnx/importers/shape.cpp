// The operators that read or change a shape, and those that make a tensor from sizes.
#include <algorithm>
#include <cmath>

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/operands.h"
#include "optimizer/ir/queries.h"
#include "optimizer/ir/size_broadcast.h"

namespace pith {
namespace {

void import_shape(NodeImport& node) {
  node.set_output(
      input_term(node, 0).shape(node.integer("start", 0), node.integer("end", INT64_MAX)));
}

void import_size(NodeImport& node) {
  node.set_output(input_term(node, 0).shape().apply(Op::reduce_prod));
}

/// Whether the target has symbolic sizes that can be 0 only if the input is empty, and no other 0.
///
/// A 0 copies the input's size on its axis, so a symbolic size t stands for the opaque term
/// select(t == 0, that size, t), which no later size is known to equal. Exporters compute such
/// targets from shapes and mean them literally, and for an input with elements the readings agree.
bool is_literal_target(const Type& input, const Value& target) {
  const std::optional<std::vector<Size>> sizes = contents_of(target);
  if (!input.ranked() || !sizes || std::ranges::count(*sizes, Size(0)) > 0) return false;
  bool matters = false;
  for (size_t axis = 0; axis < sizes->size(); ++axis) {
    const Size size = (*sizes)[axis];
    if (equal(size, 0).fails() || (axis < input.rank() && input.size(axis) == size)) continue;
    if (!vanishes_with(input.count(), size)) return false;
    matters = true;
  }
  return matters;
}

void import_reshape(NodeImport& node) {
  const Formula x = input_term(node, 0);
  Value& target =
      node.opset() < 5 ? node.builder().integers(node.integers("shape")) : node.input(1);
  const bool allow_zero = node.flag("allowzero") || is_literal_target(x.type(), target);
  node.set_output(node.builder().emit(Op::reshape, {x, target}, {{"allow_zero", allow_zero}}));
}

void import_flatten(NodeImport& node) {
  const Formula x = input_term(node, 0);
  const int64_t axis = node.integer("axis", 1);
  // The cut may also lie after the last axis.
  if (axis != 0) expect_axis(x, axis > 0 ? axis - 1 : axis);
  node.set_output(x.reshape({x.count(0, axis), x.count(axis)}));
}

/// Returns the axes as the primitive takes them. To ONNX an empty list means every axis of size 1.
Value* squeezed_axes(NodeImport& node) {
  Value* axes = list_input(node, 1, "axes");
  if (axes == nullptr || !may_be_empty(*axes)) return axes;
  const Formula x = input_term(node, 0);
  const Formula is_dropped = equals(x.shape(), 1) & equals(x.with(*axes).count(), 0);
  return &concat({x.with(*axes), is_dropped.apply(Op::non_zero).flattened()}, 0).value();
}

void import_squeeze(NodeImport& node) {
  node.set_output(node.builder().emit(Op::squeeze, {node.input(0), squeezed_axes(node)}));
}

void import_unsqueeze(NodeImport& node) {
  const Formula x = input_term(node, 0);
  node.set_output(node.opset() < 13 ? x.unsqueeze(node.integers("axes"))
                                    : x.apply(Op::unsqueeze, {input_term(node, 1)}));
}

void import_constant_of_shape(NodeImport& node) {
  const Formula shape = input_term(node, 0);
  const Constant fill = node.has("value") ? node.tensor("value") : Constant::of<float>({}, {0});
  if (fill.count() != 1) node.invalid("the value must have one element, not {}", fill.count());
  node.set_output(shape.constant(fill.reshaped({})).expand({shape}));
}

/// Returns start + i * delta for each i below `count`.
Formula progression(const Formula& count, const Formula& start, const Formula& delta) {
  Formula result = count.iota().cast(start.element());
  if (!is_splat(delta, 1)) result = result * delta;
  return is_splat(start, 0) ? result : result + start;
}

Formula integer_range(const Formula& start, const Formula& limit, const Formula& delta) {
  const Formula span = is_splat(start, 0) ? limit : limit - start;
  if (is_splat(delta, 1)) return progression(span, start, delta);
  if (is_splat(delta, -1)) return progression(-span, start, delta);
  const Formula rounded_out = span + (-span).apply(Op::mod, {delta});
  return progression(rounded_out / delta, start, delta);
}

/// Returns the integer behind a Range's operand, or null. Behind a float, that is a whole constant
/// or a size that was cast: a count worked out from those stays symbolic.
Value* integer_behind(const Formula& operand) {
  if (is_integer(operand.element())) return &operand.value();
  if (info(operand.element()).bits < 32) return nullptr;
  if (const Node* cast = operand.value().producer(Op::cast)) {
    const std::optional<std::vector<Size>> sizes = contents_of(cast->input(0));
    return sizes && std::ranges::none_of(*sizes, involves_data) ? &cast->input(0) : nullptr;
  }
  const Constant* constant = operand.value().constant();
  const double number = constant != nullptr && constant->count() == 1 ? constant->real(0) : NAN;
  return std::abs(number) <= 1 << 24 && std::trunc(number) == number ? &operand.value() : nullptr;
}

void import_range(NodeImport& node) {
  const ElementType element = node.input(0).element();
  const ElementType stash = node.element("stash_type", ElementType::f32);
  if (is_splat(node.input(2), 0)) throw TypeError("a range cannot go in steps of 0");
  std::vector<Formula> operands = {input_term(node, 0), input_term(node, 1), input_term(node, 2)};
  const bool whole = std::ranges::all_of(operands, integer_behind);
  for (Formula& operand : operands) {
    if (whole) operand = operand.with(*integer_behind(operand)).cast(ElementType::i64);
    if (info(operand.element()).bits < 32) operand = operand.cast(stash);
  }
  const auto [start, limit, delta] = std::tuple(operands[0], operands[1], operands[2]);
  if (whole) return node.set_output(integer_range(start, limit, delta).cast(element));
  const Formula count = ((limit - start) / delta).apply(Op::ceil).cast(ElementType::i64);
  node.set_output(progression(count, start, delta).cast(element));
}

/// Returns how far right of the main diagonal each place in the last two axes lies.
Formula diagonal_offsets(const Formula& x) {
  expect_axis(x, -2);
  return x.positions(-1) - x.positions(-2).unsqueeze({1});
}

void import_eye_like(NodeImport& node) {
  const Formula x = input_term(node, 0);
  expect_rank(x, 2, "the input");
  const Formula is_one = equals(diagonal_offsets(x), node.integer("k", 0));
  node.set_output(is_one.cast(node.element("dtype", x.element())));
}

void import_trilu(NodeImport& node) {
  const Formula x = input_term(node, 0);
  const Formula offsets = diagonal_offsets(x);
  const Formula k = optional_term(node, 1).value_or(0);
  const Formula is_kept = node.flag("upper", true) ? k <= offsets : offsets <= k;
  node.set_output(where(is_kept, x, 0));
}

}  // namespace

std::vector<Importer> shape_importers() {
  return {
      {domain::onnx, "ConstantOfShape", 9, import_constant_of_shape},
      {domain::onnx, "EyeLike", 9, import_eye_like},
      {domain::onnx, "Flatten", 1, import_flatten},
      {domain::onnx, "Range", 11, import_range},
      {domain::onnx, "Reshape", 1, import_reshape},
      {domain::onnx, "Shape", 1, import_shape},
      {domain::onnx, "Size", 1, import_size},
      {domain::onnx, "Squeeze", 1, import_squeeze},
      {domain::onnx, "Trilu", 14, import_trilu},
      {domain::onnx, "Unsqueeze", 1, import_unsqueeze},
  };
}

}  // namespace pith

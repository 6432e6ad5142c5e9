#include "converter/weights/uses.h"

#include <algorithm>

#include "converter/weights/panels.h"
#include "optimizer/ir/builder.h"
#include "optimizer/ir/quantization.h"

namespace pith {
namespace {

/// The floats of so few elements cost less than a `dequantize` in every run.
constexpr int64_t most_plain_elements = 1024;

/// Returns null if the operator cannot express the quantization.
Value* emit_dequantize(Builder& builder, const Quantization& quantization) {
  if (quantization.minimums) return nullptr;
  const Shape& shape = quantization.integers.shape();
  Shape counts = quantization.scales.shape();
  const int64_t count = quantization.scales.count();
  int64_t axis = std::ranges::find(counts, count) - counts.begin();
  int64_t block = 0;
  if (count == 1 || (axis < std::ssize(counts) && count == shape[axis])) {
    counts = {count};
  } else {
    // Blocks run along one axis, and every entry of the others has its own.
    axis = std::ranges::max_element(quantization.block) - quantization.block.begin();
    block = quantization.block[axis];
    if (element_count(quantization.block) != block) return nullptr;
  }
  const auto parameters = [&](const Constant& all) {
    return &builder.constant(all.reshaped(counts));
  };
  return &builder.emit(Op::dequantize,
                       {builder.constant(quantization.integers), parameters(quantization.scales),
                        quantization.zero_points ? parameters(*quantization.zero_points) : nullptr},
                       {{"to", ElementType::f32}, {"axis", axis}, {"block", block}});
}

const Constant* float_matrix(const Node& node, size_t operand) {
  const Value* value = node.optional_input(operand);
  const Constant* constant = value != nullptr ? value->constant() : nullptr;
  const bool is_matrix = constant != nullptr && constant->element() == ElementType::f32 &&
                         constant->shape().size() >= 2 && constant->count() > 0;
  return is_matrix ? constant : nullptr;
}

}  // namespace

bool wants_panels(const Node& node, size_t operand) {
  return info(node.op()).packed_operands.contains(operand) &&
         float_matrix(node, operand) != nullptr;
}

bool accepts_panels(const Node& node, size_t operand) {
  if (node.op() != Op::gather || operand != 0) return wants_panels(node, operand);
  const Constant* table = float_matrix(node, 0);
  return table != nullptr && table->shape().size() == 2 && node.attributes().integer("axis") == 0;
}

bool may_round_inputs(const Node& node) {
  const Constant* weights = node.op() == Op::dense ? node.input(1).constant() : nullptr;
  const Quantization* quantization = weights != nullptr ? weights->quantization() : nullptr;
  return quantization != nullptr && quantization->allows_byte_inputs;
}

void dequantize_for_plain_readers(Module& module) {
  walk(module.body(), [&](Node& node) {
    for (size_t operand = 0; operand < node.inputs().size(); ++operand) {
      const Value* value = node.optional_input(operand);
      const Constant* constant = value != nullptr ? value->constant() : nullptr;
      if (constant == nullptr || constant->quantization() == nullptr ||
          (accepts_panels(node, operand) && has_integer_panels(*constant))) {
        continue;
      }
      Builder builder(node);
      builder.folding = false;
      if (constant->count() <= most_plain_elements) {
        const Constant floats = constant->piece(0, constant->count()).reshaped(constant->shape());
        node.set_input(operand, &builder.constant(floats));
      } else if (Value* values = emit_dequantize(builder, *constant->quantization())) {
        node.set_input(operand, values);
      }
    }
  });
}

}  // namespace pith

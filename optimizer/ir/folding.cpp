#include "optimizer/ir/folding.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>

#include "optimizer/ir/lazy_folding.h"
#include "optimizer/ir/quantization.h"
#include "optimizer/ir/queries.h"
#include "runtime_stub/kernels/evaluate.h"
#include "schema/number.h"

namespace pith {
namespace {

using Constants = std::optional<std::vector<Constant>>;

/// Above this, a constant counts as a weight: it stays a fill, or quantized.
constexpr int64_t weight_elements = 1024;

/// Processors disagree on the sign and payload of a NaN that arithmetic makes.
void write_one_nan(const runtime::Tensor& tensor) {
  if (!is_real(tensor.element)) return;
  auto* const end = tensor.as<std::byte>() + tensor.bytes();
  for (auto* element = tensor.as<std::byte>(); element != end; element += tensor.element_size()) {
    const bool nan = tensor.element == ElementType::f32
                         ? std::isnan(*reinterpret_cast<const float*>(element))
                         : std::isnan(load_real(tensor.element, element));
    if (nan) store_real(tensor.element, NAN, element);
  }
}

Constants from_contents(const Inferred& result) {
  if (!result.contents || !std::ranges::all_of(*result.contents, &Size::is_constant)) return {};
  std::vector<int64_t> values;
  for (const Size size : *result.contents) values.push_back(size.value());
  return {{Constant::of_integers(result.type.element, *result.type.fixed_shape(), values)}};
}

/// ONNX leaves the result open, so it is left to the device.
bool casts_out_of_range(const Operation& operation, ElementType to) {
  const Constant& x = *operation.operands[0]->constant();
  if (operation.op != Op::cast || !is_real(x.element()) || !is_integer(to)) return false;
  const double end = std::ldexp(1, info(to).bits - (is_signed(to) ? 1 : 0));
  return !std::ranges::all_of(x.reals(), [&](double value) {
    return std::trunc(value) >= (is_signed(to) ? -end : 0) && value < end;
  });
}

/// Whether the result is better left for the device to work out.
bool is_compact_form(const Operation& operation, const Type& result) {
  if (less_equal(result.ranked() ? result.count() : 0, weight_elements).holds()) return false;
  const bool repeats = operation.op == Op::expand || operation.op == Op::tile;
  return operation.op == Op::dequantize ||
         (repeats && operation.operands[0]->constant()->is_uniform());
}

/// A `dequantize` of a weight, as a constant that remembers its integers and so grows nothing.
Constants dequantized_weight(const Operation& operation, std::span<const Constant* const> operands,
                             const Type& result) {
  if (operation.op != Op::dequantize || result.element != ElementType::f32 ||
      operands[0]->count() <= weight_elements) {
    return std::nullopt;
  }
  const auto quantization = Quantization::of_operands(
      *operands[0], *operands[1], operands.size() > 2 ? operands[2] : nullptr,
      operation.attributes.integer("axis"), operation.attributes.integer("block"));
  return quantization ? Constants({Constant::dequantized(*quantization)}) : std::nullopt;
}

/// The writer stores such a weight as the half floats that it was.
bool widens_half_floats(const Operation& operation, const Type& result) {
  const ElementType from = operation.operands[0]->element();
  return operation.op == Op::cast && result.element == ElementType::f32 && result.rank() >= 2 &&
         (from == ElementType::f16 || from == ElementType::bf16);
}

}  // namespace

Constants evaluate(Op op, const Attributes& attributes, std::span<const Constant* const> operands) {
  std::vector<Constant> dense;
  std::deque<runtime::Tensor> tensors;
  std::vector<const runtime::Tensor*> inputs(operands.size());
  for (size_t index = 0; index < operands.size(); ++index) {
    if (operands[index] == nullptr) continue;
    const Constant& operand = dense.emplace_back(operands[index]->materialized());
    inputs[index] = &tensors.emplace_back(runtime::Tensor{.element = operand.element(),
                                                          .data = const_cast<void*>(operand.data()),
                                                          .shape = operand.shape()});
  }
  std::vector<runtime::OwnedTensor> outputs(info(op).results);
  if (!runtime::evaluate(op, attributes, inputs, outputs).ok()) return std::nullopt;
  std::vector<Constant> results;
  for (const runtime::OwnedTensor& output : outputs) {
    if (!has(op, trait::moves)) write_one_nan(output);
    results.push_back(Constant::view(output.element, output.shape, output.data, output.memory));
  }
  return results;
}

Constants fold(const Operation& operation, std::span<const Inferred> results, FoldBudget& budget) {
  if (has(operation.op, trait::impure) || has(operation.op, trait::container)) return {};
  if (Constants known = from_contents(results[0])) return known;

  std::vector<const Constant*> operands;
  int64_t growth = 0;
  for (const Value* operand : operation.operands) {
    if (operand != nullptr && operand->constant() == nullptr) return std::nullopt;
    operands.push_back(operand != nullptr ? operand->constant() : nullptr);
    if (operand != nullptr) growth -= static_cast<int64_t>(operand->constant()->bytes());
  }
  const Type& first = results[0].type;
  if (Constants weight = dequantized_weight(operation, operands, first)) return weight;
  const bool approximate = has(operation.op, trait::approximate) && is_real(first.element);
  if (operands.empty() || (approximate && !budget.approximate) ||
      is_compact_form(operation, first) || casts_out_of_range(operation, first.element)) {
    return std::nullopt;
  }

  // A result whose size depends on the data is at most a small multiple of its operands.
  for (const Inferred& result : results) {
    const std::optional<Shape> shape = result.type.fixed_shape();
    const auto count = shape ? element_count(*shape) : operands[0]->count() * limits::rank;
    growth += static_cast<int64_t>(count * size_of(result.type.element));
  }
  if (widens_half_floats(operation, first)) growth = 0;
  if (growth > budget.result_growth || budget.spent + growth > budget.total_growth) return {};

  const std::optional<Constant> lazy = fold_lazily(operation, first);
  Constants folded =
      lazy ? Constants({*lazy}) : evaluate(operation.op, operation.attributes, operands);
  if (folded) budget.spent += std::max<int64_t>(growth, 0);
  return folded;
}

}  // namespace pith

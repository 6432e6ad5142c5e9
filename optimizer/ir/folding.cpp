#include "optimizer/ir/folding.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "optimizer/ir/grid.h"
#include "optimizer/ir/lazy_folding.h"
#include "optimizer/ir/quantization.h"
#include "optimizer/ir/queries.h"
#include "runtime_stub/catalog/evaluate.h"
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

std::optional<Constant> from_contents(const Inferred& result) {
  if (!result.contents || !std::ranges::all_of(*result.contents, &Size::is_constant)) return {};
  std::vector<int64_t> values;
  for (const Size size : *result.contents) values.push_back(size.value());
  return Constant::of_integers(result.type.element, *result.type.fixed_shape(), values);
}

/// ONNX leaves the result open, so it is left to the device.
bool casts_out_of_range(const Operation& operation, ElementType to) {
  const Constant& x = *operation.operands[0]->constant();
  if (operation.op != Op::cast || !is_real(x.element()) || !is_integer(to)) return false;
  const double end = std::ldexp(1, info(to).bits - (is_signed(to) ? 1 : 0));
  const auto fits = [&](double value) {
    return std::trunc(value) >= (is_signed(to) ? -end : 0) && value < end;
  };
  return !x.all_pieces([&](std::span<const std::byte> piece) {
    const auto count = static_cast<int64_t>(piece.size() / size_of(x.element()));
    return std::ranges::all_of(Constant::view(x.element(), {count}, piece.data(), {}).reals(),
                               fits);
  });
}

/// Whether the result is better left for the device to work out.
bool is_compact_form(const Operation& operation, const Type& result) {
  if (less_equal(result.ranked() ? result.count() : 0, weight_elements).holds()) return false;
  const bool repeats = operation.op == Op::expand || operation.op == Op::tile;
  return operation.op == Op::dequantize ||
         (repeats && operation.operands[0]->constant()->is_uniform());
}

/// A matrix of bytes counts however small it is, since a product needs them to run on integers.
bool dequantizes_weight(const Operation& operation, const Type& result) {
  if (operation.op != Op::dequantize || result.element != ElementType::f32) return false;
  const Constant& x = *operation.operands[0]->constant();
  return x.count() > weight_elements ||
         (is_byte(x.element()) && x.shape().size() >= 2 && x.count() > 0);
}

/// Returns a constant that remembers its integers, which are what the writer stores.
Constants dequantized_weight(const Operation& operation,
                             std::span<const Constant* const> operands) {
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

/// What a fold adds to the model.
struct Cost {
  Cost(const Operation& operation, std::span<const Inferred> results, const Provenance& provenance)
      : mere_copy(has(operation.op, trait::view) || operation.op == Op::transpose ||
                  operation.op == Op::cast) {
    const Constant& x = *operation.operands[0]->constant();
    const bool stays_narrow = dequantizes_weight(operation, results[0].type) ||
                              widens_half_floats(operation, results[0].type);
    int64_t count = 0;
    int64_t bytes = 0;
    for (const Inferred& result : results) {
      // A result whose size depends on the data is at most a small multiple of its operands.
      const std::optional<Shape> shape = result.type.fixed_shape();
      const int64_t elements = shape ? element_count(*shape) : x.count() * limits::rank;
      const ElementType stored = stays_narrow ? x.element() : result.type.element;
      count += elements;
      bytes += elements * static_cast<int64_t>(size_of(stored));
    }
    growth = bytes;
    for (const Value* operand : operation.operands) {
      if (operand != nullptr) growth -= static_cast<int64_t>(operand->constant()->bytes());
    }
    // Smaller results take about as much room as the nodes that they replace.
    if (count <= weight_elements) return;
    account = provenance.account(operation.operands, count, mere_copy);
    if (!has(operation.op, trait::view)) {
      growth = std::max(growth, account.missing * (bytes / count));
    }
  }

  bool mere_copy;
  int64_t growth;
  Provenance::Account account = {};
};

/// Returns nothing where the result is left to the device for any reason but its size.
Constants work_out(const Operation& operation, const Type& result) {
  std::vector<const Constant*> operands;
  for (const Value* operand : operation.operands) {
    operands.push_back(operand != nullptr ? operand->constant() : nullptr);
  }
  if (dequantizes_weight(operation, result)) return dequantized_weight(operation, operands);
  if (is_compact_form(operation, result) || casts_out_of_range(operation, result.element)) {
    return std::nullopt;
  }
  const std::optional<Constant> lazy = fold_lazily(operation, result);
  return lazy ? Constants({*lazy}) : evaluate(operation.op, operation.attributes, operands);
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

std::optional<Values> fold(const Operation& operation, std::span<const Inferred> results,
                           Module& module) {
  if (has(operation.op, trait::impure) || has(operation.op, trait::container)) return std::nullopt;
  if (const auto known = from_contents(results[0])) return Values{module.constant(*known)};

  const auto varies = [](const Value* value) { return value && value->constant() == nullptr; };
  const Type& first = results[0].type;
  const bool approximate = has(operation.op, trait::approximate) && is_real(first.element);
  if (operation.operands.empty() || std::ranges::any_of(operation.operands, varies) ||
      (approximate && !module.fold_budget.approximate)) {
    return std::nullopt;
  }
  const Cost cost(operation, results, module.provenance);
  const Constants folded =
      module.fold_budget.allows(cost.growth) ? work_out(operation, first) : std::nullopt;
  if (!folded) return std::nullopt;

  module.fold_budget.spend(cost.growth);
  Values values;
  for (const Constant& constant : *folded) {
    values.push_back(&module.constant(constant));
    if (constant.count() > weight_elements) {
      module.provenance.record(*values.back(), cost.account, cost.mere_copy);
    }
  }
  return values;
}

}  // namespace pith

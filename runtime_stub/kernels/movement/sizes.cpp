// The operators that turn sizes into data: shape, sizes and iota.
#include <algorithm>
#include <numeric>

#include "runtime_stub/kernels/indices.h"

namespace pith::runtime {
namespace {

int64_t clamped_axis(int64_t axis, int64_t rank) {
  return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
}

void shape_shape(ShapeRule& rule) {
  rule.set_element(0, ElementType::i64);
  if (!rule.has_rank(0)) return rule.set_shape(0, {rule.unknown()});
  const int64_t rank = std::ssize(rule.shape(0));
  const int64_t start = clamped_axis(rule.attributes().integer("start"), rank);
  const int64_t end = clamped_axis(rule.attributes().integer("end"), rank);
  rule.set_shape(0, {std::max<int64_t>(end - start, 0)});
}

Status run_shape(const KernelCall& call) {
  const Shape& shape = call.input(0).shape;
  const int64_t start = clamped_axis(call.attributes.integer("start"), std::ssize(shape));
  std::copy_n(shape.begin() + start, call.output().count(), call.output().as<int64_t>());
  return {};
}

void sizes_shape(ShapeRule& rule) {
  rule.set_element(0, ElementType::i64);
  const auto dimension = [&](size_t operand, size_t axis) -> std::optional<Size> {
    if (operand >= rule.operand_count()) return std::nullopt;
    if (!rule.has_rank(operand)) return rule.unknown();
    const Sizes shape = rule.shape(operand);
    return axis < shape.size() ? std::optional(shape[axis]) : std::nullopt;
  };
  Sizes stack;
  const bool scalar = rule.attributes().flag("scalar");
  const bool ran = run_size_program(rule.attributes().integers("program"), dimension, stack);
  rule.require(ran && (!scalar || stack.size() == 1), "the size program is malformed");
  rule.set_shape(0, scalar ? Sizes() : Sizes{std::ssize(stack)});
}

Status run_sizes(const KernelCall& call) {
  const auto dimension = [&](size_t operand, size_t axis) -> std::optional<Size> {
    return call.input(operand).shape[axis];
  };
  Sizes stack;
  run_size_program(call.attributes.integers("program"), dimension, stack);
  auto* result = call.output().as<int64_t>();
  for (const Size size : stack) {
    if (!size.is_constant()) {
      return Status::error(StatusCode::invalid_input, "a size overflows or is divided by zero");
    }
    *result++ = size.value();
  }
  return {};
}

void iota_shape(ShapeRule& rule) {
  rule.set_element(0, ElementType::i64);
  rule.set_shape(0, {max(single_integer(rule, 0), 0)});
}

Status run_iota(const KernelCall& call) {
  auto* result = call.output().as<int64_t>();
  std::iota(result, result + call.output().count(), int64_t{0});
  return {};
}

}  // namespace

const Kernel kernels::shape{shape_shape, run_shape};
const Kernel kernels::sizes{sizes_shape, run_sizes};
const Kernel kernels::iota{iota_shape, run_iota};

}  // namespace pith::runtime

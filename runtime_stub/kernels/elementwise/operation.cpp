#include "runtime_stub/kernels/elementwise/operation.h"

#include "runtime_stub/kernels/elementwise/convert.h"

namespace pith::runtime {
namespace {

struct Choice {
  ElementType type;
  RowFunction function;
};

Choice choose(const Operation& operation, ElementType stored) {
  if (stored == ElementType::boolean && operation.boolean != nullptr) {
    return {stored, operation.boolean};
  }
  switch (const ElementType type = compute_type(stored)) {
    case ElementType::f32: return {type, operation.f32};
    case ElementType::f64: return {type, operation.f64};
    case ElementType::u64: return {type, operation.u64};
    default: return {type, operation.i64};
  }
}

Status apply(const KernelCall& call, const Choice& choice, ElementType result) {
  const ElementType second = call.inputs.size() > 1 ? choice.type : ElementType::none;
  return RowMap{choice.function, {result, {choice.type, second}}}.apply(call);
}

}  // namespace

Status Operation::run(const KernelCall& call) const {
  const Choice choice = choose(*this, call.input(0).element);
  return apply(call, choice, choice.type);
}

Status Operation::test(const KernelCall& call) const {
  return apply(call, choose(*this, call.input(0).element), ElementType::boolean);
}

void Operation::update(ElementType type, void* values, const void* others, int64_t count) const {
  const Choice choice = choose(*this, type);
  const RowMap map{choice.function, {choice.type, {choice.type, choice.type}}};
  map.apply({type, {type, type}}, {count, values, {values, others}});
}

bool require_number(ShapeRule& rule, size_t operand) {
  const ElementType type = rule.element(operand);
  return rule.require(is_real(type) || is_integer(type), "numbers are needed, not {}", {type});
}

bool require_real(ShapeRule& rule, size_t operand) {
  const ElementType type = rule.element(operand);
  return rule.require(is_real(type), "floating-point numbers are needed, not {}", {type});
}

void broadcast_shape(ShapeRule& rule) {
  Sizes shape = rule.shape(0);
  for (size_t operand = 1; operand < rule.operand_count(); ++operand) {
    shape = rule.broadcast(shape, rule.shape(operand));
  }
  rule.set_shape(0, shape);
}

void any_shape(ShapeRule& rule) {
  rule.require_same_elements();
  broadcast_shape(rule);
}

void number_shape(ShapeRule& rule) {
  require_number(rule, 0);
  any_shape(rule);
}

void real_shape(ShapeRule& rule) {
  require_real(rule, 0);
  any_shape(rule);
}

}  // namespace pith::runtime

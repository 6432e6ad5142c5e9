// The operators integer_add, integer_mul and lookup.
#include "runtime_stub/kernels/elementwise/operation.h"
#include "runtime_stub/kernels/quantized/requantization.h"
#include "runtime_stub/kernels/work.h"
#include "runtime_stub/simd/microkernels.h"

namespace pith::runtime {
namespace {

using enum ElementType;

void pair_shape(ShapeRule& rule) {
  rule.require_element(0, {i8});
  any_shape(rule);
}

void lookup_shape(ShapeRule& rule) {
  rule.set_element(0, rule.element(1));
  rule.require_element(0, {i8, u8});
  rule.require_element(1, {i8, u8});
  rule.same(rule.shape(1, 1)[0], 256, "the table's length and the number of bytes");
  rule.set_shape(0, rule.shape(0));
}

Status combine(const KernelCall& call, const Microkernel<void(const Int8Pair&)>& microkernel,
               std::string_view a_parameter, std::string_view b_parameter) {
  const Attributes& attributes = call.attributes;
  const Int8Pair whole{.a_parameter = static_cast<int16_t>(attributes.integer(a_parameter)),
                       .b_parameter = static_cast<int16_t>(attributes.integer(b_parameter)),
                       .bias = static_cast<int32_t>(attributes.integer("bias")),
                       .multiplier = static_cast<int32_t>(attributes.integer("multiplier")),
                       .result = read_result(call)};
  const auto map = [&, function = microkernel[call.context.cpu]](const Row& row) {
    Int8Pair pair = whole;
    pair.a = row.operand<int8_t>(0);
    pair.b = row.operand<int8_t>(1);
    pair.count = row.count;
    pair.result.y = row.results<int8_t>();
    function(pair);
  };
  return RowMap{map, {i8, {i8, i8}}}.apply(call);
}

Status run_add(const KernelCall& call) {
  return combine(call, simd::add_int8, "a_factor", "b_factor");
}

Status run_mul(const KernelCall& call) { return combine(call, simd::mul_int8, "a_zero", "b_zero"); }

Status run_lookup(const KernelCall& call) {
  const auto task = [&](int64_t first, int64_t last, size_t) {
    simd::lookup[call.context.cpu](call.input(0).as<const uint8_t>() + first,
                                   call.input(1).as<const uint8_t>(),
                                   call.output().as<uint8_t>() + first, last - first);
  };
  call.context.parallel_for(call.output().count(), streaming_grain(1), task);
  return {};
}

}  // namespace

const Kernel kernels::integer_add{pair_shape, run_add};
const Kernel kernels::integer_mul{pair_shape, run_mul};
const Kernel kernels::lookup{lookup_shape, run_lookup};

}  // namespace pith::runtime

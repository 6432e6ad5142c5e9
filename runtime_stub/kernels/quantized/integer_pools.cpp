// The operators integer_max_pool, integer_average_pool and integer_mean.
#include "runtime_stub/kernels/conv/pool.h"
#include "runtime_stub/kernels/quantized/requantization.h"

namespace pith::runtime {
namespace {

void pool_shape(ShapeRule& rule) {
  rule.require_element(0, {ElementType::i8});
  rule.set_shape(0, pooled_sizes(rule));
}

void mean_shape(ShapeRule& rule) {
  rule.require_element(0, {ElementType::i8});
  const Sizes x = rule.shape(0);
  if (rule.require(x.size() >= 2, "the shape {} has no batch", {x}))
    rule.set_shape(0, {x[0], x.back()});
}

Status run_max_pool(const KernelCall& call) {
  const Pool pool(call);
  return pool.for_each_run([&](const WindowRun& run) {
    simd::max_pool_int8[pool.context.cpu](run, pool.x.as<const int8_t>(), pool.channels,
                                          pool.y.as<int8_t>());
  });
}

Int8Average read_average(const KernelCall& call) {
  return {call.input(0).as<const int8_t>(),
          call.input(0).shape.back(),
          read_byte(call, "x_zero"),
          call.attributes.real("scale"),
          {call.output().as<int8_t>(), read_byte(call, "zero"), INT8_MIN, INT8_MAX}};
}

Status run_average_pool(const KernelCall& call) {
  const Int8Average whole = read_average(call);
  return Pool(call).for_each_average([&](const WindowRun& run, int64_t divisor) {
    Int8Average average = whole;
    average.divisor = static_cast<float>(divisor);
    simd::average_pool_int8[call.context.cpu](run, average);
  });
}

Status run_mean(const KernelCall& call) {
  const Int8Average whole = read_average(call);
  const int64_t positions = call.input(0).count() / call.output().count();
  const auto task = [&](int64_t image, int64_t end, size_t) {
    for (; image < end; ++image) {
      Int8Average average = whole;
      average.x += image * positions * whole.channels;
      average.result.y += image * whole.channels;
      average.divisor = static_cast<float>(std::max<int64_t>(positions, 1));
      simd::mean_int8[call.context.cpu](positions, average);
    }
  };
  call.context.parallel_for(call.output().shape[0], streaming_grain(positions * whole.channels),
                            task);
  return {};
}

}  // namespace

const Kernel kernels::integer_max_pool{pool_shape, run_max_pool, Kernel::takes_scratch};
const Kernel kernels::integer_average_pool{pool_shape, run_average_pool, Kernel::takes_scratch};
const Kernel kernels::integer_mean{mean_shape, run_mean};

}  // namespace pith::runtime

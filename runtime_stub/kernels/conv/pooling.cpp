// Pooling over windows. Where a window has no tap inside the input, its maximum is -Inf, at the
// index -1, and its average is 0.
#include <cmath>
#include <limits>

#include "runtime_stub/kernels/conv/planar.h"
#include "runtime_stub/kernels/conv/pool.h"

namespace pith::runtime {
namespace {

using enum ElementType;

void pool_shape(ShapeRule& rule) {
  rule.require_element(0, {f32, f16, f64});
  rule.set_shape(0, pooled_sizes(rule));
}

void pool_indices_shape(ShapeRule& rule) {
  rule.set_element(0, i64);
  rule.require_element(0, {f32, f64});
  pool_shape(rule);
}

bool is_planar(const Pool& pool) {
  return pool.x.element != f64 && suits_planes(pool.window, pool.channels);
}

/// Calls `visit` with the index of each of a run's elements in the result, and how far its inputs
/// are from the run's taps.
void for_each_element(const Pool& pool, const WindowRun& run, const auto& visit) {
  for (int64_t i = 0; i < run.count; ++i) {
    for (int64_t channel = 0; channel < pool.channels; ++channel) {
      visit(run.output + i * run.output_step + channel, i * run.input_step + channel);
    }
  }
}

/// Returns the index in x of the first maximum, or of the first NaN.
template <class T>
int64_t find_maximum(const T* x, const WindowRun& run, int64_t offset) {
  int64_t best = -1;
  for (const Tap& tap : std::span(run.taps, run.tap_count)) {
    const int64_t index = tap.input + offset;
    if (std::isnan(x[index])) return index;
    if (best < 0 || x[index] > x[best]) best = index;
  }
  return best;
}

Status run_max_pool(const KernelCall& call) {
  const Pool pool(call);
  if (is_planar(pool)) return max_pool_by_planes(call, pool.window);
  return pool.for_each_run([&](const WindowRun& run) {
    if (pool.x.element == f32) {
      simd::max_pool[pool.context.cpu](run, pool.x.as<const float>(), pool.channels,
                                       pool.y.as<float>());
      return;
    }
    if (pool.x.element == f16) {
      simd::half::max_pool[pool.context.cpu](run, pool.x.as<const Half>(), pool.channels,
                                             pool.y.as<Half>());
      return;
    }
    const auto* x = pool.x.as<const double>();
    for_each_element(pool, run, [&](int64_t output, int64_t offset) {
      const int64_t best = find_maximum(x, run, offset);
      pool.y.as<double>()[output] = best >= 0 ? x[best] : -std::numeric_limits<double>::infinity();
    });
  });
}

Status run_max_pool_indices(const KernelCall& call) {
  const Pool pool(call);
  const int64_t image = element_count(pool.x.shape.range(1, pool.x.rank()));
  return pool.for_each_run([&](const WindowRun& run) {
    for_each_element(pool, run, [&](int64_t output, int64_t offset) {
      const int64_t best = pool.x.element == f32
                               ? find_maximum(pool.x.as<const float>(), run, offset)
                               : find_maximum(pool.x.as<const double>(), run, offset);
      pool.y.as<int64_t>()[output] = best >= 0 ? best % image / pool.channels : -1;
    });
  });
}

void average(const Pool& pool, const WindowRun& run, double divisor) {
  if (pool.x.element == f32) {
    simd::average_pool[pool.context.cpu](run, pool.x.as<const float>(), pool.channels,
                                         static_cast<float>(divisor), pool.y.as<float>());
    return;
  }
  if (pool.x.element == f16) {
    simd::half::average_pool[pool.context.cpu](run, pool.x.as<const Half>(), pool.channels,
                                               static_cast<float>(divisor), pool.y.as<Half>());
    return;
  }
  for_each_element(pool, run, [&](int64_t output, int64_t offset) {
    double sum = 0;
    for (const Tap& tap : std::span(run.taps, run.tap_count)) {
      sum += pool.x.as<const double>()[tap.input + offset];
    }
    pool.y.as<double>()[output] = sum / divisor;
  });
}

Status run_average_pool(const KernelCall& call) {
  const Pool pool(call);
  if (is_planar(pool)) return average_pool_by_planes(call, pool.window);
  return pool.for_each_average(
      [&](const WindowRun& run, int64_t taps) { average(pool, run, static_cast<double>(taps)); });
}

}  // namespace

const Kernel kernels::max_pool{pool_shape, run_max_pool, Kernel::takes_scratch};
const Kernel kernels::average_pool{pool_shape, run_average_pool, Kernel::takes_scratch};
const Kernel kernels::max_pool_indices{pool_indices_shape, run_max_pool_indices,
                                       Kernel::takes_scratch};

}  // namespace pith::runtime

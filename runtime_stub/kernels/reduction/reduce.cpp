// The reductions.
#include <algorithm>

#include "runtime_stub/kernels/elementwise/convert.h"
#include "runtime_stub/kernels/elementwise/operation.h"
#include "runtime_stub/kernels/reduction/reducer.h"
#include "runtime_stub/simd/microkernels.h"

namespace pith::runtime {
namespace {

using enum ElementType;

template <class T, class Total, auto combine>
void fold_along(CpuFeatures /*cpu*/, void* total, const void* x, int64_t count) {
  Total value = *static_cast<Total*>(total);
  for (int64_t i = 0; i < count; ++i) value = combine(value, Total{static_cast<const T*>(x)[i]});
  *static_cast<Total*>(total) = value;
}

template <class T, class Total, auto combine>
void fold_across(void* totals, const void* x, int64_t step, int64_t rows, int64_t columns) {
  auto* values = static_cast<Total*>(totals);
  for (int64_t index = 0; index < rows; ++index) {
    const T* row = static_cast<const T*>(x) + index * step;
    for (int64_t i = 0; i < columns; ++i) values[i] = combine(values[i], Total{row[i]});
  }
}

template <class T, class Total, auto combine>
constexpr Fold fold{element_type_of<Total>, fold_along<T, Total, combine>,
                    fold_across<T, Total, combine>};

constexpr auto plus = [](auto a, auto b) { return a + b; };
constexpr auto times = [](auto a, auto b) { return a * b; };

void sum_floats_along(CpuFeatures cpu, void* total, const void* x, int64_t count) {
  // Vectors would gain nothing, and round each partial sum.
  if (count < 16) return fold_along<float, double, plus>(cpu, total, x, count);
  for (int64_t begin = 0; begin < count; begin += chunk_size) {
    const int64_t length = std::min(chunk_size, count - begin);
    *static_cast<double*>(total) += simd::sum[cpu](static_cast<const float*>(x) + begin, length);
  }
}

/// Adds a few rows as floats before each widening, which is what costs the time.
void sum_floats_across(void* totals, const void* x, int64_t step, int64_t rows, int64_t columns) {
  auto* sums = static_cast<double*>(totals);
  const auto* floats = static_cast<const float*>(x);
  int64_t index = 0;
  for (; index + 8 <= rows; index += 8) {
    const float* row = floats + index * step;
    for (int64_t i = 0; i < columns; ++i) {
      const auto pair = [&](int64_t at) { return row[at * step + i] + row[(at + 1) * step + i]; };
      sums[i] += (pair(0) + pair(2)) + (pair(4) + pair(6));
    }
  }
  if (index == rows) return;
  fold_across<float, double, plus>(totals, floats + index * step, step, rows - index, columns);
}

template <auto combine>
void extreme_float_along(CpuFeatures cpu, void* total, const void* x, int64_t count) {
  if (count < 8) return fold_along<float, float, combine>(cpu, total, x, count);
  const auto [least, greatest] = simd::bounds[cpu](static_cast<const float*>(x), count);
  float& extreme = *static_cast<float*>(total);
  extreme = combine(extreme, combine(least, greatest));
}

template <auto combine>
constexpr Reduction arithmetic(Fold floats, double identity, bool averages = false) {
  constexpr Fold bits = fold<uint64_t, uint64_t, combine>;
  return {floats,  fold<double, double, combine>, {i64, bits.along, bits.across}, bits, identity,
          averages};
}

template <auto combine>
constexpr Reduction extreme(double identity) {
  return {{f32, extreme_float_along<combine>, fold_across<float, float, combine>},
          fold<double, double, combine>,
          fold<int64_t, int64_t, combine>,
          fold<uint64_t, uint64_t, combine>,
          identity};
}

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr Fold float_sum{f64, sum_floats_along, sum_floats_across};
constexpr Reduction summation = arithmetic<plus>(float_sum, 0);
constexpr Reduction averaging = arithmetic<plus>(float_sum, 0, true);
constexpr Reduction multiplication = arithmetic<times>(fold<float, double, times>, 1);
constexpr Reduction minimum = extreme<smaller>(infinity);
constexpr Reduction maximum = extreme<larger>(-infinity);

template <const Reduction& reduction, Convert convert = convert_plainly>
Status run_reduction(const KernelCall& call) {
  return reduce(call, reduction, convert);
}

void convert_by_vectors(ElementType from, const void* source, ElementType to, void* destination,
                        int64_t count) {
  convert_row(from, source, to, destination, count);
}

bool is_not_float(const Operands& node) { return node.input(0).element != f32; }

template <const Reduction& reduction>
constexpr Variant of_any_type{is_not_float, run_reduction<reduction, convert_by_vectors>};

}  // namespace

const Kernel kernels::reduce_sum{numeric_reduction_shape, run_reduction<summation>};
const Kernel kernels::reduce_mean{numeric_reduction_shape, run_reduction<averaging>};
const Kernel kernels::reduce_prod{numeric_reduction_shape, run_reduction<multiplication>};
const Kernel kernels::reduce_min{any_reduction_shape, run_reduction<minimum>};
const Kernel kernels::reduce_max{any_reduction_shape, run_reduction<maximum>};

const Variant variants::reduce_sum::any_reductions = of_any_type<summation>;
const Variant variants::reduce_mean::any_reductions = of_any_type<averaging>;
const Variant variants::reduce_prod::any_reductions = of_any_type<multiplication>;
const Variant variants::reduce_min::any_reductions = of_any_type<minimum>;
const Variant variants::reduce_max::any_reductions = of_any_type<maximum>;

}  // namespace pith::runtime

// The operator determinant, by Gaussian elimination in double precision.
#include <algorithm>
#include <cmath>

#include "runtime_stub/kernels/elementwise/convert.h"
#include "runtime_stub/kernels/kernel.h"

namespace pith::runtime {
namespace {

void determinant_shape(ShapeRule& rule) {
  rule.require(is_real(rule.element(0)), "a determinant needs floats, not {}", {rule.element(0)});
  Sizes shape = rule.shape(0);
  if (!rule.require(shape.size() >= 2, "the shape {} holds no matrix", {shape})) return;
  rule.same(shape[shape.size() - 2], shape.back(), "the numbers of rows and of columns");
  shape.resize(shape.size() - 2);
  rule.set_shape(0, shape);
}

/// Overwrites the matrix.
double determinant_of(double* matrix, int64_t size) {
  double* const end = matrix + size * size;
  double product = 1;
  for (int64_t column = 0; column < size; ++column) {
    double* const top = matrix + column * size;
    double* pivot = top;
    for (double* row = top; row != end; row += size) {
      if (std::abs(row[column]) > std::abs(pivot[column]) || std::isnan(row[column])) pivot = row;
    }
    if (pivot != top) {
      std::swap_ranges(top, top + size, pivot);
      product = -product;
    }
    product *= top[column];
    if (top[column] == 0) continue;
    for (double* row = top + size; row != end; row += size) {
      const double factor = row[column] / top[column];
      for (int64_t i = column + 1; i < size; ++i) row[i] -= factor * top[i];
    }
  }
  return product;
}

Status run_determinant(const KernelCall& call) {
  const Tensor& x = call.input(0);
  const int64_t size = x.shape.back();
  auto* const matrix = call.context.scratch<double>(size * size + 1);
  if (matrix == nullptr) return Status::out_of_memory();
  if (call.context.only_measures) return {};
  for (int64_t index = 0; index < call.output().count(); ++index) {
    const int64_t offset = index * x.element_size();
    if (size > 0) {
      convert_row(x.element, x.as<const std::byte>() + offset * size * size, ElementType::f64,
                  matrix, size * size);
    }
    store_real(x.element, determinant_of(matrix, size), call.output().as<std::byte>() + offset);
  }
  return {};
}

}  // namespace

const Kernel kernels::determinant{determinant_shape, run_determinant, Kernel::takes_scratch};

}  // namespace pith::runtime

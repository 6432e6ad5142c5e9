// What the reductions share: their shape rule, and the walk over their axes.
//
// Totals for a chunk of results are kept on the stack, and are rounded once at the end.
#pragma once

#include "runtime_stub/kernels/kernel.h"

namespace pith::runtime {

/// The loops of one reduction for one compute type.
struct Fold {
  ElementType total;
  /// Takes a dense row into one total.
  void (*along)(CpuFeatures cpu, void* total, const void* x, int64_t count);
  /// Takes rows that are `step` elements apart into a row of totals.
  void (*across)(void* totals, const void* x, int64_t step, int64_t rows, int64_t columns);
};

struct Reduction {
  const Fold& fold_for(ElementType type) const {
    return type == ElementType::f32   ? f32
           : type == ElementType::f64 ? f64
           : type == ElementType::i64 ? i64
                                      : u64;
  }

  Fold f32, f64, i64, u64;
  /// An infinity stands for the end of an integer type's range.
  double identity;
  bool averages = false;
};

void any_reduction_shape(ShapeRule& rule);
void numeric_reduction_shape(ShapeRule& rule);

/// Converts a row between two real types, or between two that are not.
using Convert = void (*)(ElementType from, const void* source, ElementType to, void* destination,
                         int64_t count);
/// This one is small, and slow unless the elements are float32.
void convert_plainly(ElementType from, const void* source, ElementType to, void* destination,
                     int64_t count);

Status reduce(const KernelCall& call, const Reduction& reduction, Convert convert);

}  // namespace pith::runtime

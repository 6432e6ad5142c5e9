// The kernels and the variants that this build has, and the choice among them.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "runtime_stub/kernels/kernel.h"

namespace pith::runtime {

struct Catalog {
  struct Entry {
    Op op;
    const char* name;
    const Variant* variant;
  };

  /// These are indexed by `Op`. Control operators, and those that a build leaves out, have null.
  std::array<const Kernel*, operator_count> kernels = {};
  /// These are in the order of pith/variants.def.
  std::vector<Entry> variants;
};

const Catalog& catalog();

const Kernel* find_kernel(Op op);

/// Returns the first of an operator's variants that applies, or null for its general kernel.
const Catalog::Entry* choose_variant(Op op, const Operands& operands);

/// Returns what runs a variant, or without one the general kernel. Views and control operators
/// have nothing.
KernelFunction function_of(Op op, const Catalog::Entry* variant);

/// Runs the shape rule of an operator that has a kernel on actual operands, and sets its results'
/// element types and shapes. Data is read only from size operands. The results of a container
/// operator are left as they are.
Status infer_shapes(Op op, const Attributes& attributes, std::span<const Tensor* const> inputs,
                    std::span<Tensor* const> outputs);

// pith/only_kernels.hpp declares these three too.

/// This is all that refers to the kernels and the variants, so the linker drops any that it omits.
void fill_catalog(Catalog& catalog);
void add_kernel(Catalog& catalog, const char* op, const Kernel& kernel);
void add_variant(Catalog& catalog, const char* op, const char* name, const Variant& variant);

}  // namespace pith::runtime

// The kernels and the parts that this build has.
#pragma once

#include <array>

#include "runtime_stub/kernels/kernel.h"

namespace pith::runtime {

/// What a build leaves out is null.
struct Catalog {
  /// By `Op`.
  std::array<const Kernel*, operator_count> kernels = {};
  /// By `Part`.
  std::array<void (*)(Parts&), part_names.size()> parts = {};
};

const Catalog& catalog();

// pith/only_kernels.hpp declares these three too.

/// All that refers to the kernels and the parts, so the linker drops any that it does not list.
void fill_catalog(Catalog& catalog);
void add_kernel(Catalog& catalog, const char* name, const Kernel& kernel);
void add_part(Catalog& catalog, const char* name, void (*part)(Parts&));

}  // namespace pith::runtime

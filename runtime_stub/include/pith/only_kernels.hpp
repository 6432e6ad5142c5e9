// Lets the linker keep only the code that chosen models need. Include it in a C++17 source of the
// program or the shared library itself, after the headers that `pith generate` wrote for them:
//
//   #include "classifier.h"
//   #include "detector.h"
//   #define PITH_KERNELS CLASSIFIER_KERNELS DETECTOR_KERNELS
//   #include <pith/only_kernels.hpp>
//
// Link with `--gc-sections`, or Apple's `-dead_strip`. This replaces the runtime's list of kernels
// and of their optional parts, which is all that refers to them. Loading a model that needs another
// one fails with PITH_UNSUPPORTED, and names it.
#pragma once

namespace pith::runtime {

struct Catalog;
struct Kernel;
struct Parts;

void add_kernel(Catalog& catalog, const char* name, const Kernel& kernel);
void add_part(Catalog& catalog, const char* name, void (*part)(Parts&));

// clang-format off
#define PITH_KERNEL(identifier, name) namespace kernels { extern const Kernel identifier; }
#define PITH_PART(identifier) namespace parts { void identifier(Parts&); }
PITH_KERNELS
#undef PITH_KERNEL
#undef PITH_PART
// clang-format on

void fill_catalog([[maybe_unused]] Catalog& catalog) {  // NOLINT(misc-definitions-in-headers)
#define PITH_KERNEL(identifier, name) add_kernel(catalog, name, kernels::identifier);
#define PITH_PART(identifier) add_part(catalog, #identifier, parts::identifier);
  PITH_KERNELS
#undef PITH_KERNEL
#undef PITH_PART
}

}  // namespace pith::runtime

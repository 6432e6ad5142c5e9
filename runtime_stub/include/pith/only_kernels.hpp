// Lets the linker keep only the code that chosen models need. Include it in a C++17 source of the
// program or the shared library itself, after the headers that `pith generate` wrote for them:
//
//   #include "classifier.h"
//   #include "detector.h"
//   #define PITH_KERNELS CLASSIFIER_KERNELS DETECTOR_KERNELS
//   #include <pith/only_kernels.hpp>
//
// Link with `--gc-sections`, or Apple's `-dead_strip`. This replaces the runtime's list of kernels
// and variants, which is all that refers to them. PITH_KERNEL keeps an operator's general kernel,
// and PITH_PART the kept operators' variants of that name in variants.def. Loading a model that
// needs another operator fails with PITH_UNSUPPORTED, and names it.
#pragma once

#include <string_view>

namespace pith::runtime {

struct Catalog;
struct Kernel;
struct Variant;

void add_kernel(Catalog& catalog, const char* op, const Kernel& kernel);
void add_variant(Catalog& catalog, const char* op, const char* name, const Variant& variant);

// clang-format off
#define PITH_KERNEL(identifier, name) namespace kernels { extern const Kernel identifier; }
#define PITH_PART(name)
#define PITH_VARIANT(op, name) namespace variants::op { extern const Variant name; }
PITH_KERNELS
#include "variants.def"
#undef PITH_KERNEL
#undef PITH_PART
#undef PITH_VARIANT

#define PITH_KERNEL(identifier, name) || word == #identifier
#define PITH_PART(name) || word == #name
constexpr bool is_kept([[maybe_unused]] std::string_view word) { return false PITH_KERNELS; }
#undef PITH_KERNEL
#undef PITH_PART

void fill_catalog([[maybe_unused]] Catalog& catalog) {  // NOLINT(misc-definitions-in-headers)
#define PITH_KERNEL(identifier, name) add_kernel(catalog, name, kernels::identifier);
#define PITH_PART(name)
#define PITH_VARIANT(op, name) \
  if constexpr (is_kept(#op) && is_kept(#name)) add_variant(catalog, #op, #name, variants::op::name);
  PITH_KERNELS
#include "variants.def"  // NOLINT(readability-duplicate-include)
#undef PITH_KERNEL
#undef PITH_PART
#undef PITH_VARIANT
}
// clang-format on

}  // namespace pith::runtime

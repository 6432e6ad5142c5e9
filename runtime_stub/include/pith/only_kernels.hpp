// Makes the linker keep only the kernels of chosen models. Include it in one of the app's sources:
//
//   #include "classifier.h"
//   #include "detector.h"
//   #define PITH_KERNELS CLASSIFIER_KERNELS DETECTOR_KERNELS
//   #include <pith/only_kernels.hpp>
//
// It replaces the runtime's table, which is all that refers to the kernels. Loading a model that
// needs another one fails with PITH_UNSUPPORTED, and names it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace pith {

enum class Op : uint8_t;
std::optional<Op> operator_named(std::string_view name);

namespace runtime {

struct Kernel;

namespace kernels {
#define PITH_KERNEL(identifier, name) extern const Kernel identifier;
PITH_KERNELS
#undef PITH_KERNEL
}  // namespace kernels

const Kernel* find_kernel(Op op) {  // NOLINT(misc-definitions-in-headers)
  static const struct {
    std::optional<Op> op;
    const Kernel* kernel;
  } rows[] = {
#define PITH_KERNEL(identifier, name) {operator_named(name), &kernels::identifier},
      PITH_KERNELS{}
#undef PITH_KERNEL
  };
  for (const auto& row : rows) {
    if (row.op == op) return row.kernel;
  }
  return nullptr;
}

}  // namespace runtime
}  // namespace pith

// Finds a primitive's kernel. Only this file refers to the kernels, so the linker drops any that it
// leaves out.
#include <array>

#include "runtime_stub/kernels/kernel.h"

namespace pith::runtime {

// Weak, since pith/only_kernels.hpp defines it anew.
[[gnu::weak]] const Kernel* find_kernel(Op op) {
  static constexpr auto table = std::to_array<const Kernel*>({
#define PITH_OPERATOR(name, ...) &kernels::name,
#define PITH_CONTROL(...) nullptr,
#include "schema/operators.def"
#undef PITH_CONTROL
#undef PITH_OPERATOR
  });
  return table[static_cast<size_t>(op)];
}

}  // namespace pith::runtime

#include "runtime_stub/catalog/catalog.h"

#include <algorithm>
#include <string_view>

namespace pith::runtime {

// Weak, since pith/only_kernels.hpp defines it anew.
[[gnu::weak]] void fill_catalog(Catalog& catalog) {
  catalog.kernels = {
#define PITH_OPERATOR(name, ...) &kernels::name,
#define PITH_CONTROL(...) nullptr,
#include "schema/operators.def"
  };
  catalog.parts = {
#define PITH_PART(name) parts::name,
#include "runtime_stub/catalog/parts.def"
  };
}

void add_kernel(Catalog& catalog, const char* name, const Kernel& kernel) {
  catalog.kernels[static_cast<size_t>(*operator_named(name))] = &kernel;
}

void add_part(Catalog& catalog, const char* name, void (*part)(Parts&)) {
  catalog.parts[std::ranges::find(part_names, std::string_view(name)) - part_names.begin()] = part;
}

const Catalog& catalog() {
  static const Catalog filled = [] {
    Catalog empty;
    fill_catalog(empty);
    return empty;
  }();
  return filled;
}

const Kernel* find_kernel(Op op) { return catalog().kernels[static_cast<size_t>(op)]; }

const Parts& all_parts() {
  static const Parts all = [] {
    Parts parts;
    for (const auto add : catalog().parts) {
      if (add != nullptr) add(parts);
    }
    return parts;
  }();
  return all;
}

}  // namespace pith::runtime

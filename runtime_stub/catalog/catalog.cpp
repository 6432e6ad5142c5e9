#include "runtime_stub/catalog/catalog.h"

namespace pith::runtime {

// This is weak, since pith/only_kernels.hpp defines it anew.
[[gnu::weak]] void fill_catalog(Catalog& catalog) {
  catalog.kernels = {
#define PITH_OPERATOR(name, ...) &kernels::name,
#define PITH_CONTROL(...) nullptr,
#include "schema/operators.def"
  };
  catalog.variants = {
#define PITH_VARIANT(op, name) {Op::op, #name, &variants::op::name},
#include <pith/variants.def>
  };
}

void add_kernel(Catalog& catalog, const char* op, const Kernel& kernel) {
  catalog.kernels[static_cast<size_t>(*operator_named(op))] = &kernel;
}

void add_variant(Catalog& catalog, const char* op, const char* name, const Variant& variant) {
  catalog.variants.push_back({*operator_named(op), name, &variant});
}

const Catalog& catalog() {
  // It is never destroyed, since a thread may still load a model while the process exits.
  static const Catalog* const filled = [] {
    auto* empty = new Catalog;
    fill_catalog(*empty);
    return empty;
  }();
  return *filled;
}

const Kernel* find_kernel(Op op) { return catalog().kernels[static_cast<size_t>(op)]; }

const Catalog::Entry* choose_variant(Op op, const Operands& operands) {
  for (const Catalog::Entry& entry : catalog().variants) {
    if (entry.op == op && entry.variant->applies(operands)) return &entry;
  }
  return nullptr;
}

KernelFunction function_of(Op op, const Catalog::Entry* variant) {
  if (variant != nullptr) return variant->variant->run;
  return has(op, trait::control) ? nullptr : find_kernel(op)->run;
}

}  // namespace pith::runtime

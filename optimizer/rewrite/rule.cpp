#include "optimizer/rewrite/rule.h"

namespace pith {

Roots Roots::with(int traits) {
  Roots roots = all();
  std::erase_if(roots.ops, [&](Op op) { return (info(op).traits & traits) == 0; });
  return roots;
}

Roots Roots::all() {
  Roots roots;
  for (size_t op = 0; op < operator_count; ++op) roots.ops.push_back(static_cast<Op>(op));
  return roots;
}

}  // namespace pith

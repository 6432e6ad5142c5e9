#include "tools/verify/judging/float64.h"

#include <algorithm>
#include <unordered_map>

#include "optimizer/ir/builder.h"

namespace pith::verify {
namespace {

bool is_float32(const Value* value) {
  return value != nullptr && value->type.is_tensor() && value->element() == ElementType::f32;
}

class Widening {
 public:
  void visit(Node& node) {
    if (node.has(trait::control) || node.has(trait::container) || node.has(trait::shape_only) ||
        std::ranges::none_of(node.inputs(), is_float32)) {
      return;
    }
    if (node.op() == Op::conv || node.op() == Op::conv_transpose) return;
    // Some operands, such as a resizing's scales, are float32 whatever the data is.
    if (!widen(node, node.inputs().size())) widen(node, 1);
  }

 private:
  /// Widens the first `count` operands. Returns false if the operator does not take them so.
  bool widen(Node& node, size_t count) {
    Builder builder(node);
    Values operands = node.inputs();
    for (Value*& operand : std::span(operands).first(count)) {
      if (!is_float32(operand)) continue;
      const auto known = unrounded_.find(operand);
      operand =
          known != unrounded_.end() ? known->second : &builder.cast(*operand, ElementType::f64);
    }
    Values results;
    try {
      results = builder.emit_all(node.op(), operands, node.attributes());
    } catch (const TypeError&) {
      return false;
    }
    for (Value* old : node.outputs()) {
      Value& wide = *results[old->index()];
      Value& rounded = builder.cast(wide, old->element());
      if (&rounded != &wide) unrounded_[&rounded] = &wide;
      old->replace_uses_with(rounded);
    }
    node.erase();
    return true;
  }

  std::unordered_map<const Value*, Value*> unrounded_;
};

}  // namespace

void widen_to_float64(Module& imported) {
  Widening widening;
  walk(imported.body(), [&](Node& node) { widening.visit(node); });
}

}  // namespace pith::verify

#include "converter/halves/float16_source.h"

#include <algorithm>
#include <numbers>
#include <ranges>

#include "converter/halves/copies.h"
#include "converter/halves/layers.h"
#include "converter/halves/profit.h"
#include "converter/weights/half_floats.h"

namespace pith {
namespace {

using enum ElementType;

bool is_half(const Value* value) {
  return value != nullptr && value->type.is_tensor() && value->element() == f16;
}

bool gives_halves(const Node& node) {
  return node.outputs().size() == 1 && is_half(&node.output());
}

/// Importers make casts too, around the primitives that take only float32.
bool is_from_cast(const Node& node) {
  const std::string_view source = node.origins.empty() ? "" : innermost(node.origins.front());
  return source.starts_with("Cast ") || source.starts_with("CastLike ");
}

/// A KV cache stays in its own type, so that it can grow in place.
bool extends_cache(const Node& node) {
  return node.op() == Op::concat && node.input(0).producer() == nullptr &&
         std::ranges::any_of(node.output().uses(),
                             [](Use use) { return use.user->op() == Op::yield; });
}

bool is_to_widen(const Node& node) {
  if (!gives_halves(node) || extends_cache(node)) return false;
  switch (node.op()) {
    case Op::floor:
    case Op::ceil:
    case Op::round:
    case Op::sign:
    case Op::rem:
    case Op::mod:
    case Op::cast:
    case Op::bitcast: return false;
    case Op::max_pool:
    case Op::average_pool:
    case Op::resize: return true;
    default:
      return !node.has(trait::dynamic) &&
             (node.has(trait::elementwise) || node.has(trait::moves) || node.has(trait::reduction));
  }
}

/// Returns the number in the formulas of GELU or hard swish that a constant is the rounding of. The
/// fusions would not know it otherwise.
std::optional<double> famous_factor(const Value& value) {
  using std::numbers::sqrt2;
  constexpr double slope = sqrt2 * std::numbers::inv_sqrtpi;
  constexpr double bend = 0.044715;
  if (value.constant() == nullptr || value.constant()->count() != 1) return std::nullopt;
  for (const double factor : {sqrt2, 1 / sqrt2, slope, bend, slope * bend, 1.0 / 6}) {
    if (rounded_to_f16(static_cast<float>(factor)) == value.constant()->real(0)) return factor;
  }
  return std::nullopt;
}

class Widening {
 public:
  void visit(Node& node) {
    if (is_to_widen(node)) return widen(node);
    // The model's own casts stay, so that no rule fuses its float32 steps with its float16 ones.
    if (node.op() == Op::cast && is_from_cast(node)) return;
    if (node.op() == Op::cast && gives_halves(node)) {
      if (node.input(0).element() == f32) unrounded_[&node.output()] = &node.input(0);
    } else if (node.has(trait::shape_only) ||
               (node.op() == Op::cast && node.output().element() == f32)) {
      read_unrounded(node);
    }
  }

 private:
  void read_unrounded(Node& node) {
    for (size_t operand = 0; operand < node.inputs().size(); ++operand) {
      const auto known = unrounded_.find(&node.input(operand));
      if (known == unrounded_.end()) continue;
      if (node.op() == Op::cast) return node.output().replace_uses_with(*known->second);
      node.set_input(operand, known->second);
    }
  }

  void widen(Node& node) {
    for (size_t operand = 0; operand < node.inputs().size(); ++operand) {
      if (is_half(node.inputs()[operand]))
        node.set_input(operand, &wide(node.input(operand), node));
    }
    Value& result = node.output();
    result.type.element = f32;
    const Value& rounded =
        interpose(node, [&](Builder& builder) -> Value& { return builder.cast(result, f16); });
    unrounded_[&rounded] = &result;
  }

  Value& wide(Value& value, Node& reader) {
    if (const auto known = unrounded_.find(&value); known != unrounded_.end())
      return *known->second;
    if (const std::optional<double> factor = famous_factor(value);
        factor && (reader.op() == Op::mul || reader.op() == Op::div)) {
      return reader.module().constant(
          Constant::of_reals(f32, value.constant()->shape(), {&*factor, 1}));
    }
    return copies_.of(value, reader,
                      [&](Builder& builder) -> Value& { return builder.cast(value, f32); });
  }

  std::unordered_map<const Value*, Value*> unrounded_;
  Copies copies_;
};

}  // namespace

Origins float16_origins(const Module& imported) {
  Origins origins;
  std::vector<const Node*> products;
  walk(imported.body(), [&](const Node& node) {
    if (node.origins.empty()) return;
    if (gives_halves(node) && !is_from_cast(node)) origins.insert(node.origins.front());
    if (node.has(trait::epilogue) || node.op() == Op::matmul) products.push_back(&node);
  });
  const auto is_worthwhile = [&](const Node* product) {
    return origins.contains(product->origins.front()) && !is_tiny_product(*product);
  };
  return std::ranges::any_of(products, is_worthwhile) ? origins : Origins();
}

void widen_float16(Module& imported) {
  Widening widening;
  walk(imported.body(), [&](Node& node) { widening.visit(node); });
  std::vector<Node*> casts;
  walk(imported.body(), [&](Node& node) {
    if (node.op() == Op::cast) casts.push_back(&node);
  });
  for (Node* cast : std::views::reverse(casts)) {
    if (is_dead(*cast)) cast->erase();
  }
}

}  // namespace pith
